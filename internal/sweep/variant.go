package sweep

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A variant is the name and the settings of one --variant argument.
type variant struct {
	name   string
	source config.Source
	// configJSON is the settings in their canonical form.
	configJSON string
}

// variantList is the flag value of --variant, with one variant for each occurrence of the flag.
type variantList []variant

func (*variantList) Type() string          { return "NAME=FILE" }
func (*variantList) IsList()               {}
func (*variantList) Completions() []string { return nil }

func (l *variantList) Set(text string) (err error) {
	name, path, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("expected NAME=FILE, such as big=big.yaml")
	}
	source := config.NewVariant(nil)
	if path != "" {
		source, err = config.ReadVariant(path)
	}
	if err != nil {
		return err
	}
	return l.addVariant(strings.TrimSpace(name), source)
}

// ReadMapping reads a config file's `variant: {big: {gpu: h200}}`.
func (l *variantList) ReadMapping(entries []*document.Node) error {
	for _, entry := range entries {
		if entry.Kind != document.Object && entry.Kind != document.Null {
			return fmt.Errorf("line %d: %s: %w", entry.Line, entry.Name, config.ErrNotMapping)
		}
		if err := l.addVariant(entry.Name, config.NewVariant(entry.CloneChildren())); err != nil {
			return fmt.Errorf("%s: %w", entry.Name, err)
		}
	}
	return nil
}

func (l *variantList) addVariant(name string, source config.Source) error {
	switch {
	case name == "":
		return errors.New("a variant requires a name, as in big=big.yaml")
	case len(*l) == limits.MaxGridPoints:
		return fmt.Errorf("too many variants: the grid exceeds the limit of %s points",
			humanize.FormatInt(limits.MaxGridPoints))
	case slices.ContainsFunc(*l, func(otherVariant variant) bool { return otherVariant.name == name }):
		return fmt.Errorf("duplicate variant name %s; use a unique name for each variant", humanize.QuoteInput(name))
	}
	settings, err := config.DefaultSettings().WithVariant(name, &source)
	if err == nil {
		*l = append(*l, variant{name, source, string(config.EncodeFlags(settings.ListExplicitFlags()))})
	}
	return err
}

func (l *variantList) String() string {
	var names []string
	for _, variant := range *l {
		names = append(names, variant.name)
	}
	return strings.Join(names, " ")
}

func (l *variantList) JSON() string {
	var members []string
	for _, variant := range *l {
		members = append(members, string(document.FromValue(variant.name).JSON())+":"+variant.configJSON)
	}
	return "{" + strings.Join(members, ",") + "}"
}
