package command

import (
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A jsonHead contains the leading fields of a file's first JSON object, which identify the type of the file. It
// implements infile.Record.
type jsonHead struct {
	fieldNames   []string
	schema, kind string
}

// readJSONHead reads the head of the file at path. The head has no fields if the file does not begin with a JSON
// object.
func readJSONHead(path string) *jsonHead {
	head := new(jsonHead)
	records, err := infile.Open([]string{path}, nil)
	if err != nil {
		return head
	}
	defer records.Close()
	_ = records.Peek(head) // the fields that precede an error are sufficient
	return head
}

// Scan implements infile.Record. It stops once the file type is known, because a report or a timeline is one large
// object.
func (h *jsonHead) Scan(s *jsonscan.Scanner) {
	const maxFieldCount = 256
	*h = jsonHead{}
	for nameBytes := range s.Fields() {
		name := string(nameBytes)
		h.fieldNames = append(h.fieldNames, name)
		switch name {
		case "traceEvents":
			return
		case "schema":
			h.schema, _ = s.ReadLenientValue().Text() // a value that is not a string is ignored
		case "kind":
			h.kind, _ = s.ReadLenientValue().Text()
		default:
			s.ReadLenientValue()
		}
		if h.reportKind() != "" || len(h.fieldNames) == maxFieldCount {
			return
		}
	}
}

// DescribeFailedField implements infile.Record.
func (*jsonHead) DescribeFailedField() (field, hint string) { return "", "" }

// reportKind returns the kind of the report, or "" if the file is not a report.
func (h *jsonHead) reportKind() string {
	if !strings.HasPrefix(h.schema, "kvlens/") {
		return ""
	}
	return humanize.TruncateText(h.kind, 60)
}

// rowOutputFields has the identifying fields of each JSON output that kvlens does not accept as input.
var rowOutputFields = [][]string{
	{"arrival_us", "first_scheduled_us", "local_hit_tokens"}, // --requests-out of a replay
	{"time_us", "reusable_tokens"},                           // --requests-out of analyze
	{"step", "start_us", "scheduled"},                        // --steps-out
	{"displayTimeUnit", "traceEvents"},                       // --perfetto-out
}

// hashLineFields are all the fields that kvlens hash can write. An input of identify also has token ids.
var hashLineFields = []string{"id", "block_hashes", "event_hashes", "store_keys"}

// isRowOutput reports whether the file contains rows, hashes or a timeline written by kvlens.
func (h *jsonHead) isRowOutput() bool {
	return containsAll(h.fieldNames, hashLineFields[:2]) && containsAll(hashLineFields, h.fieldNames) ||
		slices.ContainsFunc(rowOutputFields, func(fields []string) bool { return containsAll(h.fieldNames, fields) })
}

func (h *jsonHead) isKVEvent() bool { return slices.Contains(h.fieldNames, "block_hashes") }

// isConfig reports whether every field name is the name of a replay flag.
func (h *jsonHead) isConfig() bool {
	var flagNames []string
	for _, flag := range new(config.DefaultOptions()).Flags() {
		flagNames = append(flagNames, flag.Name, strings.ReplaceAll(flag.Name, "-", "_"))
	}
	return len(h.fieldNames) > 0 && containsAll(flagNames, h.fieldNames)
}

func containsAll(names, subset []string) bool {
	return !slices.ContainsFunc(subset, func(name string) bool { return !slices.Contains(names, name) })
}
