package config

import (
	"fmt"
	"strings"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A clearableValue is a list that a later layer replaces instead of extending.
type clearableValue interface{ clear() }

// A listValue is the value of a flag that can be repeated, or that takes items separated by commas or +.
type listValue[T any] struct {
	target *[]T
	// typeName is the value's placeholder in the help, and pluralNoun names the items in an error message.
	typeName, pluralNoun string
	maxItemCount         int
	parseItem            func(string) (T, error)
	formatItem           func(T) string
	// isSingleItem disables splitting, for items that can contain the separators.
	isSingleItem bool
}

func (l listValue[T]) Type() string   { return l.typeName }
func (listValue[T]) IsList()          {}
func (l listValue[T]) clear()         { *l.target = nil }
func (l listValue[T]) String() string { return strings.Join(l.formatItems(), ",") }
func (l listValue[T]) JSON() string   { return string(document.FromValue(l.formatItems()).JSON()) }

func (l listValue[T]) Set(text string) error {
	if strings.EqualFold(strings.TrimSpace(text), flagvalue.None) {
		l.clear()
		return nil
	}
	items := []string{text}
	if !l.isSingleItem {
		items = SplitItems(text)
	}
	for _, item := range items {
		value, err := l.parseItem(item)
		if err != nil {
			return err
		}
		if len(*l.target) == l.maxItemCount {
			return fmt.Errorf("the list exceeds the limit of %s %s", humanize.FormatInt(l.maxItemCount), l.pluralNoun)
		}
		*l.target = append(*l.target, value)
	}
	return nil
}

func (l listValue[T]) formatItems() []string {
	texts := make([]string, len(*l.target))
	for i, item := range *l.target {
		texts[i] = l.formatItem(item)
	}
	return texts
}

// SplitItems splits text at each comma, and at each + that is not the sign of an exponent, as in 1e+2.
func SplitItems(text string) (items []string) {
	startOffset := 0
	for i := range len(text) {
		if text[i] == ',' || text[i] == '+' && !endsInExponent(text[:i]) {
			items, startOffset = append(items, text[startOffset:i]), i+1
		}
	}
	return append(items, text[startOffset:])
}

func endsInExponent(text string) bool {
	length := len(text)
	return length >= 2 &&
		strings.IndexByte("eE", text[length-1]) >= 0 && strings.IndexByte("0123456789.", text[length-2]) >= 0
}
