package measurement

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// serverFileName is the name of the file in a run directory that describes the server.
const serverFileName = "run.json"

// findRequestsFile returns the path of the requests file in directory, or "" if there is no such file.
func findRequestsFile(directory string) string { return infile.FindFile(directory, "requests.jsonl") }

func readRunDirectory(directory string, flags config.Engine, provenance config.Provenance) (*Run, error) {
	serverPath, requestsPath := infile.FindFile(directory, serverFileName), findRequestsFile(directory)
	if requestsPath == "" {
		return nil, fmt.Errorf("%s: the directory has %s but no requests.jsonl or requests.jsonl.gz; "+
			"for a result of vllm bench serve, specify the file", directory, serverFileName)
	}
	absolutePath, _ := filepath.Abs(directory) // filepath.Base(".") would name the run "."
	run := &Run{Name: filepath.Base(absolutePath), Files: []string{serverPath, requestsPath}}
	if err := run.readServer(serverPath, flags, provenance); err != nil {
		return nil, fmt.Errorf("%s: %w", serverPath, err)
	}
	return run, run.readRequests(requestsPath)
}

// readServer reads the run.json file at path. The flags that are set in provenance override the file's settings.
func (r *Run) readServer(path string, flags config.Engine, provenance config.Provenance) error {
	root, err := document.ReadConfig(path, "the run")
	if err != nil {
		return err
	}
	fields := root.Fields()
	r.Concurrency = fields.ReadInt(0, math.MaxInt32, "concurrency")
	r.hashBlockSize = cmp.Or(fields.ReadInt(1, limits.MaxRequestTokens, "hash_block_size"), 16)
	settings := r.selectSupportedFlags(fields, flags.ServerFlags())
	addSetting := func(flagName string, node *document.Node) {
		if node.Kind != document.Null {
			settings = append(settings, node.WithName(flagName))
		}
	}
	addSetting("model", fields.Lookup("model_config", "model"))
	addSetting("gpu", fields.Lookup("gpu"))
	addSetting("tensor-parallel-size", fields.Lookup("tp"))
	// "engine" means the server without its HTTP front end, and is equivalent to the default, "server".
	if node := fields.Lookup("measured_at"); node.Text != "engine" {
		addSetting("measured-at", node)
	}
	for _, flagName := range []string{"model", "gpu"} {
		if !provenance.IsSet(flagName) && !fields.Has(flagName, flagName+"_config") {
			fields.Require("add the field, or specify --"+flagName, flagName)
		}
	}
	engineCount := fields.ReadObject("flags").ReadInt(1, 64, "data_parallel_size")
	modelName := fields.ReadString("model")
	if fields.Err() != nil {
		return fields.Err()
	}
	r.Server, r.Provenance, err = flags.WithServer(settings, provenance)
	if err != nil {
		return err
	}
	hardware := &r.Server.Hardware
	if !provenance.IsSet("model") && fields.Has("model_config") && modelName != "" {
		hardware.Model.Name = catalog.SanitizeName(filepath.Base(modelName))
	}
	if engineCount > 1 {
		hardware.DataParallelSize = engineCount
		if hardware.Model.NumExperts == 0 {
			return fmt.Errorf("flags.data_parallel_size is %d, but the engines of a dense model run independently, "+
				"and the run does not record which engine served each request; measure one engine", engineCount)
		}
		r.addWarning("engines_merged",
			"flags.data_parallel_size is %d; the engines share their experts and are replayed as one engine, "+
				"which is an approximation", engineCount)
	}
	return nil
}

// selectSupportedFlags returns the members of the "flags" object in fields that are in supportedFlags. It adds a
// warning about the other members.
func (r *Run) selectSupportedFlags(fields *document.Fields, supportedFlags []flagvalue.Flag) []*document.Node {
	var settings []*document.Node
	var ignoredNames []string
	exemptNames := []string{"dtype", "data-parallel-size", "enable-expert-parallel"}
	for _, node := range fields.Lookup("flags").Children {
		switch name := string(flagvalue.NormalizeName(nil, node.Name)); {
		case name == "max-model-len": // the benchmark's max-model-len would reject the user's longer requests
		case slices.ContainsFunc(supportedFlags, func(flag flagvalue.Flag) bool { return flag.Name == name }):
			settings = append(settings, node)
		case node.Kind != document.Null && !slices.Contains(exemptNames, name):
			ignoredNames = append(ignoredNames, humanize.QuoteInput(node.Name))
		}
	}
	if len(ignoredNames) > 0 {
		r.addWarning("flags_ignored", "the replay ignores these unsupported flags: %s",
			humanize.TruncateText(humanize.JoinWithAnd(ignoredNames), 200))
	}
	return settings
}

// A requestRecord is one record of requests.jsonl.
type requestRecord struct {
	infile.Object
	Request
}

func newRequestRecord() *requestRecord {
	record := new(requestRecord)
	newMillisField := func(name string, destination *int64) infile.Field {
		return infile.Field{
			Name: name, Hint: "expected a non-negative number of milliseconds",
			Scan: infile.NewScalarScanner(destination, infile.ParseMillis),
		}
	}
	newTokenCountField := func(name string, destination *int) infile.Field {
		return infile.Field{
			Name: name, Hint: "expected a token count",
			Scan: infile.NewScalarScanner(destination, infile.ParseTokenCount),
		}
	}
	record.Fields = []infile.Field{
		newMillisField("timestamp", &record.ArrivalMicros),
		newMillisField("ttft_ms", &record.TTFTMicros),
		newMillisField("e2e_ms", &record.E2EMicros),
		newTokenCountField("input_length", &record.PromptTokens),
		newTokenCountField("output_length", &record.OutputTokens),
		newTokenCountField("cached_tokens", &record.cachedTokens),
		{Name: "hash_ids", Hint: "expected an array of integers", Scan: func(scanner *jsonscan.Scanner) {
			record.hashIDs = scanner.ReadIntegers(nil, limits.MaxRequestTokens, jsonscan.Value.ParseBits64)
		}},
		{Name: "scored", Hint: "expected true or false", Scan: infile.NewScalarScanner(&record.IsScored, parseBool)},
	}
	return record
}

// parseBool parses a boolean that may be quoted.
func parseBool(value jsonscan.Value) (bool, error) {
	text, _ := value.Text()
	if result, ok := document.ParseBool(cmp.Or(text, string(value))); ok {
		return result, nil
	}
	return false, errors.New("is not a boolean")
}

// Scan implements infile.Record.
func (r *requestRecord) Scan(scanner *jsonscan.Scanner) {
	r.Request = Request{IsScored: true}
	r.Object.Scan(scanner)
	r.RequireFields(scanner, "timestamp", "input_length", "output_length", "ttft_ms", "e2e_ms")
	if len(r.hashIDs) > 0 {
		r.cachedTokens = 0 // the hash IDs already determine the shared prefixes
	}
}

// readRequests validates the records of the requests.jsonl file at path, and appends them to r.Requests.
func (r *Run) readRequests(path string) error {
	records, err := infile.Open([]string{path}, nil)
	if err != nil {
		return err
	}
	defer records.Close()
	record := newRequestRecord()
	hasHashIDs, hasCachedTokens := false, false
	for {
		err := records.Next(record)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		hasHashIDs = hasHashIDs || len(record.hashIDs) > 0
		hasCachedTokens = hasCachedTokens || record.cachedTokens > 0
		position := records.Position()
		expectedIDCount := (record.PromptTokens + r.hashBlockSize - 1) / r.hashBlockSize
		switch fieldName, reason := record.findInvalidField("input_length", "output_length", "ttft_ms"); {
		case fieldName != "":
			return position.Errorf(fieldName, "%s", reason)
		case record.cachedTokens > record.PromptTokens:
			return position.Errorf("cached_tokens", "exceeds input_length (%d > %d); correct the value",
				record.cachedTokens, record.PromptTokens)
		case hasHashIDs && hasCachedTokens:
			return position.Errorf("hash_ids", "is set for only some of the requests with cache hits; "+
				"set it for all of them, or use only cached_tokens")
		case len(record.hashIDs) > 0 && len(record.hashIDs) != expectedIDCount:
			return position.Errorf("hash_ids", "has length %d, but %d tokens require %d ids; "+
				"check hash_block_size in %s",
				len(record.hashIDs), record.PromptTokens, expectedIDCount, serverFileName)
		case len(r.Requests) == limits.MaxMeasuredRequests:
			return position.Errorf("", "the run exceeds the limit of %s requests; truncate the file",
				humanize.FormatInt(limits.MaxMeasuredRequests))
		}
		r.Requests = append(r.Requests, record.Request)
	}
}
