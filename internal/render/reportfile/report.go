// Package reportfile reads stored JSON reports of every kind.
package reportfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/blockhash/identify"
	"github.com/kvlens/kvlens/internal/calibrate"
	"github.com/kvlens/kvlens/internal/deployment/catalogreport"
	"github.com/kvlens/kvlens/internal/diff"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/report"
)

// A Report is a parsed report file. Of the typed fields, only the field that corresponds to Kind is non-nil.
type Report struct {
	Name, Kind string
	// JSON is the encoded report. Like Tree, it includes the fields that a later version of kvlens added.
	JSON json.RawMessage
	Tree *document.Node

	Simulation     *report.Simulation
	Grid           *sweep.Report
	Analysis       *analyze.Report
	Diff           *diff.Report
	Calibration    *calibrate.Report
	Identification *identify.Report
	Catalog        *catalogreport.Report
}

// A kindSpec describes how to decode and validate one kind of report.
type kindSpec struct {
	decode func(*Report) error
	// requiredFields are top-level fields that every version of kvlens writes.
	requiredFields []string
}

var gridSpec = kindSpec{func(r *Report) error { return json.Unmarshal(r.JSON, &r.Grid) }, []string{"runs"}}

var specByKind = map[string]kindSpec{
	"simulate": {
		func(r *Report) error { return json.Unmarshal(r.JSON, &r.Simulation) },
		[]string{"input", "requests", "cache", "ttft_ms"},
	},
	sweep.Compare: gridSpec,
	sweep.Sweep:   gridSpec,
	"analyze": {
		func(r *Report) error { return json.Unmarshal(r.JSON, &r.Analysis) },
		[]string{"input", "blocks", "reuse", "misses"},
	},
	diff.Kind: {
		func(r *Report) error { return json.Unmarshal(r.JSON, &r.Diff) },
		[]string{"of", "failed", "changes", "rules"},
	},
	"calibrate": {
		func(r *Report) error { return json.Unmarshal(r.JSON, &r.Calibration) },
		[]string{"timing", "checks"},
	},
	"identify": {
		func(r *Report) error { return json.Unmarshal(r.JSON, &r.Identification) },
		[]string{"matched", "hashes"},
	},
	"catalog": {
		func(r *Report) error { return json.Unmarshal(r.JSON, &r.Catalog) },
		[]string{"models", "gpus"},
	},
}

// Read reads and parses the report at path, or standard input if path is "-".
func Read(path string) (*Report, error) {
	data, err := infile.ReadText(path, limits.MaxReportBytes)
	if err != nil {
		return nil, err
	}
	r, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", infile.FormatInputName(path), err)
	}
	r.Name = infile.FormatInputName(path)
	return r, nil
}

// Parse parses data as a report of any kind.
func Parse(data []byte) (r *Report, err error) {
	// The comma count approximates the value count, so the limit is checked before r.Tree is allocated.
	if bytes.Count(data, []byte(",")) >= limits.MaxReportValues {
		return nil, fmt.Errorf("the file exceeds the limit of %s values for a report; it may be a trace",
			humanize.FormatInt(limits.MaxReportValues))
	}
	r = &Report{JSON: data}
	r.Tree, err = document.ParseJSON(data)
	if err != nil {
		return nil, cmp.Or(infile.CheckConcatenatedFiles(data), translateSyntaxError(data, err))
	}
	schema, kind := r.Tree.Field("schema"), r.Tree.Field("kind")
	if err := reportconfig.CheckSchema(schema.String()); err != nil && schema.HasKind(document.String) {
		return nil, err
	}
	if !schema.HasKind(document.String) || !kind.HasKind(document.String) {
		return nil, errors.New(`not a kvlens report: the string fields "schema" and "kind" are required; ` +
			writeReportHint)
	}
	r.Kind = kind.Text
	spec, ok := specByKind[r.Kind]
	if !ok {
		return nil, fmt.Errorf("unsupported report kind %s; the supported kinds are %s; "+
			"if a newer version wrote the file, upgrade kvlens",
			humanize.QuoteInput(r.Kind), humanize.JoinWithAnd(slices.Sorted(maps.Keys(specByKind))))
	}
	isRedacted := sweep.RedactRunNames(r.Tree)
	if isRedacted {
		r.JSON = r.Tree.JSON()
	}
	return r, translateTypeError(r.JSON, spec.decode(r))
}

// CheckRequiredFields returns an error if a field that every report of r.Kind contains is absent or null.
func (r *Report) CheckRequiredFields() error {
	for _, fieldName := range specByKind[r.Kind].requiredFields {
		if r.Tree.Field(fieldName).IsNull() {
			return fmt.Errorf("%s: required field %s is missing; specify an unmodified kvlens report",
				r.Name, fieldName)
		}
	}
	return nil
}

// HasPromptExcerpts reports whether r was written with --show-text.
func (r *Report) HasPromptExcerpts() bool {
	return r.Tree.Field("config").Field("show-text").String() == "true"
}

// ConfigHasPrompts reports whether the config of r contains a chat template or template arguments.
func (r *Report) ConfigHasPrompts() bool { return reportconfig.HasPrompts(r.Tree.Field("config")) }
