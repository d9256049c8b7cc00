package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/blockhash/identify"
	"github.com/kvlens/kvlens/internal/calibrate"
	"github.com/kvlens/kvlens/internal/deployment/catalogreport"
	"github.com/kvlens/kvlens/internal/diff"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/report"
)

const schemaPath = "docs/report.schema.json"

// A schemaNode is the subset of JSON Schema that the reports require.
type schemaNode struct {
	Dialect              string                 `json:"$schema,omitempty"`
	Title                string                 `json:"title,omitempty"`
	Description          string                 `json:"description,omitempty"`
	Ref                  string                 `json:"$ref,omitempty"`
	Type                 []string               `json:"type,omitempty"`
	Enum                 []string               `json:"enum,omitempty"`
	Items                *schemaNode            `json:"items,omitempty"`
	Properties           map[string]*schemaNode `json:"properties,omitempty"`
	Required             []string               `json:"required,omitempty"`
	AdditionalProperties *bool                  `json:"additionalProperties,omitempty"`
	AnyOf                []*schemaNode          `json:"anyOf,omitempty"`
	OneOf                []*schemaNode          `json:"oneOf,omitempty"`
	Defs                 map[string]*schemaNode `json:"$defs,omitempty"`
}

// addedFields lists the fields that may be missing from a stored report. Add every new report field to addedFields.
var addedFields = []string{
	"report.Simulation.hardware", "report.Simulation.tiers", "report.Simulation.ttft_histogram",
	"report.Simulation.timeline", "report.Simulation.cluster",
	"report.Input.skipped_lines", "report.Occupancy.capacity_tokens", "report.Occupancy.capacity_bytes",
	"report.Requests.truncated", "diff.Report.dropped_input",
	"sweep.Report.differing_settings",
	"analyze.BlockCounts.kv_bytes_per_token", "analyze.CurvePoint.capacity_bytes",
	"analyze.RequiredCapacity.capacity_bytes",
	"analyze.Reuse.engine_hit_rate", "analyze.Reuse.engine_hit_tokens", "analyze.Reuse.engine_block_size",
}

// nullableListFields lists the list fields that are null when they do not apply. Any other list field is an empty list
// in that case.
var nullableListFields = []string{"report.Timeline.tier_blocks", "sweep.Report.settings"}

// A schemaBuilder converts the Go types of the reports to JSON Schema.
type schemaBuilder struct {
	// isStrict disallows missing and unknown fields.
	isStrict    bool
	definitions map[string]*schemaNode
}

func generateReportSchema(isStrict bool) []byte {
	builder := schemaBuilder{isStrict, map[string]*schemaNode{}}
	root := &schemaNode{
		Dialect: "https://json-schema.org/draft/2020-12/schema", Title: "kvlens reports", Defs: builder.definitions,
		Description: "Every JSON report of schema kvlens/v1. Later versions may add fields. " +
			"docs/reports.md documents the fields.",
	}
	addReport := func(goType reflect.Type, kinds ...string) {
		root.OneOf = append(root.OneOf, builder.buildNode(goType))
		properties := builder.definitions[getDefinitionName(goType)].Properties
		properties["schema"].Enum, properties["kind"].Enum = []string{report.Schema}, kinds
	}
	addReport(reflect.TypeFor[report.Simulation](), "simulate")
	addReport(reflect.TypeFor[sweep.Report](), sweep.Compare, sweep.Sweep)
	addReport(reflect.TypeFor[analyze.Report](), "analyze")
	addReport(reflect.TypeFor[diff.Report](), diff.Kind)
	addReport(reflect.TypeFor[calibrate.Report](), "calibrate")
	addReport(reflect.TypeFor[identify.Report](), "identify")
	addReport(reflect.TypeFor[catalogreport.Report](), "catalog")
	data, _ := json.MarshalIndent(root, "", "  ") // a schemaNode always encodes
	return append(data, '\n')
}

func allowNull(node *schemaNode) *schemaNode {
	if node.Ref != "" {
		return &schemaNode{AnyOf: []*schemaNode{node, {Type: []string{"null"}}}}
	}
	node.Type = append(node.Type, "null")
	return node
}

func (b schemaBuilder) buildNode(goType reflect.Type) *schemaNode {
	switch goType {
	case reflect.TypeFor[json.RawMessage]():
		return &schemaNode{Description: "Any JSON value."}
	case reflect.TypeFor[reportconfig.Choices]():
		return &schemaNode{Type: []string{"object"}, Description: "Flags, as in a config."}
	case reflect.TypeFor[analyze.TraceMisses]():
		node := &schemaNode{Type: []string{"object"}, Properties: map[string]*schemaNode{}}
		for cause := range len(analyze.Misses{}) {
			name := analyze.MissCause(cause).JSONField()
			node.Properties[name] = b.buildNode(reflect.TypeFor[*int]())
			node.Required = append(node.Required, name)
		}
		return node
	}
	switch goType.Kind() {
	case reflect.Pointer:
		return allowNull(b.buildNode(goType.Elem()))
	case reflect.Slice:
		return &schemaNode{Type: []string{"array"}, Items: b.buildNode(goType.Elem())}
	case reflect.Struct:
		if b.definitions[getDefinitionName(goType)] == nil {
			node := &schemaNode{Type: []string{"object"}, Properties: map[string]*schemaNode{}}
			b.definitions[getDefinitionName(goType)] = node
			if b.isStrict {
				node.AdditionalProperties = new(false)
			}
			b.addFields(node, goType)
		}
		return &schemaNode{Ref: "#/$defs/" + getDefinitionName(goType)}
	default:
		return &schemaNode{Type: []string{map[reflect.Kind]string{
			reflect.Bool: "boolean", reflect.String: "string", reflect.Float64: "number",
			reflect.Int: "integer", reflect.Int64: "integer",
		}[goType.Kind()]}}
	}
}

func (b schemaBuilder) addFields(node *schemaNode, goType reflect.Type) {
	for field := range goType.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		path := goType.String() + "." + name
		switch {
		case field.Anonymous && name == "":
			b.addFields(node, field.Type)
			continue
		case !field.IsExported() || name == "-":
			continue
		case name == "config" && field.Type == reflect.TypeFor[json.RawMessage]():
			node.Properties[name] = b.buildNode(reflect.TypeFor[reportconfig.Choices]())
			if path == "report.Simulation.config" {
				node.Properties[name] = allowNull(node.Properties[name]) // null in a report from the Go API
			}
		case slices.Contains(nullableListFields, path):
			node.Properties[name] = allowNull(b.buildNode(field.Type))
		default:
			node.Properties[name] = b.buildNode(field.Type)
		}
		if options == "" && (b.isStrict || !slices.Contains(addedFields, path)) {
			node.Required = append(node.Required, name)
		}
	}
}

func compileSchema(data []byte) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("report.json", document); err != nil {
		return nil, err
	}
	return compiler.Compile("report.json")
}

var loadStrictSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	return compileSchema(generateReportSchema(true))
})

func validateJSON(compiledSchema *jsonschema.Schema, data []byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return compiledSchema.Validate(document)
}

// validateIfReport validates output against the strict schema if output is a JSON report.
func validateIfReport(output []byte) error {
	if !bytes.HasPrefix(output, []byte("{\n  \"schema\": ")) {
		return nil
	}
	strictSchema, err := loadStrictSchema()
	if err != nil {
		return err
	}
	return validateJSON(strictSchema, output)
}

func TestPublishedSchemaMatchesReportTypes(t *testing.T) {
	publishedSchema := decodeJSON[schemaNode](t, readFile(t, schemaPath))
	generatedSchema := decodeJSON[schemaNode](t, generateReportSchema(false))
	for name := range publishedSchema.Defs {
		if generatedSchema.Defs[name] == nil {
			t.Fatalf("the definition %s would be removed; if its Go type was renamed, add it to definitionNames", name)
		}
	}
	if os.Getenv("KVLENS_UPDATE") != "" {
		writeFile(t, schemaPath, generateReportSchema(false))
	}
	if !bytes.Equal(readFile(t, schemaPath), generateReportSchema(false)) {
		t.Errorf("%s is out of date; KVLENS_UPDATE=1 rewrites it", schemaPath)
	}
}

func TestStoredReportsMatchPublishedSchema(t *testing.T) {
	publishedSchema, err := compileSchema(readFile(t, schemaPath))
	requireNoError(t, err)
	for _, path := range listStoredReports(t) {
		if err := validateJSON(publishedSchema, readFile(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	validReport := string(readFile(t, "testdata/v1/report.json"))
	for validText, invalidText := range map[string]string{
		`"overloaded": false`: `"overloaded": 0`, `"ttft_ms"`: `"ttft"`,
		`"simulate"`: `"sweep"`, "kvlens/v1": "kvlens/v2",
	} {
		if validateJSON(publishedSchema, []byte(strings.Replace(validReport, validText, invalidText, 1))) == nil {
			t.Errorf("the schema accepts %s in place of %s", invalidText, validText)
		}
	}
}

func listStoredReports(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/v1/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("testdata/v1 contains no reports: %v", err)
	}
	return paths
}
