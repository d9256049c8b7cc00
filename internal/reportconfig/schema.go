// Package reportconfig defines the representation of settings in reports: the values of varied flags, the origins of
// settings, the redaction of prompts and the schema check. Renderers use it without importing package config.
package reportconfig

import (
	"fmt"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
)

// CheckSchema returns an error unless schema equals report.Schema.
func CheckSchema(schema string) error {
	if schema == report.Schema {
		return nil
	}
	return fmt.Errorf("unsupported schema %s, expected %s; if a newer version wrote the file, upgrade kvlens",
		humanize.QuoteInput(schema), report.Schema)
}
