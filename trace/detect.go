package trace

import (
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// Formats returns the names of the formats that can be read.
func Formats() []string { return format.ListNames() }

// DetectFormat returns the format of the first recognized record near the start of the file at path, "unsupported" for
// a request log that cannot be read, or "" if the file is unreadable or is not a trace. It does not validate the
// requests.
func DetectFormat(path string) string {
	reader, err := Open([]string{path}, Options{})
	if err != nil {
		return ""
	}
	records := reader.files.records
	defer records.Close()
	for range limits.MaxHeaderLines {
		var sample format.Sample
		if records.Peek(&sample) == nil {
			sample.IsFromLog = records.IsLogRecord()
			if sample.IsSGLangLog() || sample.FindUnsupportedAPI() != "" {
				return "unsupported"
			}
			// The CSV output of kvlens catalog also has a context_tokens column.
			detectedFormat, err := sample.DetectFormat()
			if err == nil && (detectedFormat != &format.Azure || sample.HasFields("generatedtokens")) {
				return detectedFormat.Name
			}
		}
		if !records.Skip() {
			break
		}
	}
	return ""
}
