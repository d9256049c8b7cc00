package flagvalue

import (
	"cmp"
	"strconv"
	"strings"
)

// AddAliases wraps value so that it also accepts the keys of aliases, which it replaces with their values.
func AddAliases(value Value, aliases map[string]string) Value { return aliasedValue{value, aliases} }

type aliasedValue struct {
	Value
	aliases map[string]string
}

func (a aliasedValue) Set(text string) error {
	return a.Value.Set(cmp.Or(a.aliases[strings.ToLower(strings.TrimSpace(text))], text))
}

// NewGroupedCount returns a Value for a count from 1 to maxCount that may contain thousands separators, as in vLLM's
// log. Its String method returns "" while target is 0.
func NewGroupedCount(target *int, maxCount int) Value {
	return groupedCount{NewCount(target, 1, maxCount), target}
}

type groupedCount struct {
	Value
	target *int
}

func (c groupedCount) String() string {
	if *c.target == 0 {
		return ""
	}
	return c.Value.String()
}

func (c groupedCount) Set(text string) error {
	groups := strings.Split(text, ",")
	for _, group := range groups[1:] {
		if len(group) != 3 {
			return c.Value.Set(text) // returns the syntax error
		}
	}
	return c.Value.Set(strings.Join(groups, ""))
}

// NewByteCount returns a Value for a byte count, with optional thousands separators, or for a size with a unit.
func NewByteCount(target *int, maxCount int) Value {
	return byteCount{NewGroupedCount(target, maxCount)}
}

type byteCount struct{ Value }

func (b byteCount) Set(text string) error {
	if sizeBytes, err := ParseSize(text); err == nil {
		text = strconv.FormatInt(sizeBytes, 10)
	}
	return b.Value.Set(text)
}
