package jsonwriter

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// WriteDocument writes report to w as one indented JSON object, without HTML escaping. It returns an error if
// the document exceeds the limits for reading a report.
func WriteDocument[T any](w io.Writer, report *T) error {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(report); err != nil {
		return err
	}
	text := appendEscaped(nil, buffer.Bytes())
	if len(text) > limits.MaxReportBytes || bytes.Count(text, []byte(",")) >= limits.MaxReportValues {
		return fmt.Errorf("the JSON report exceeds the limit of %d MiB or %d values, "+
			"above which render and diff cannot read it; include fewer runs, or use another output format",
			limits.MaxReportBytes>>20, limits.MaxReportValues)
	}
	_, err := w.Write(text)
	return err
}
