package flagvalue

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// NewCountList returns a Value for a comma-separated list of counts from minCount to maxCount. Repeating the flag
// appends to the list.
func NewCountList(target *[]int, minCount, maxCount int) Value {
	return countList{target, minCount, maxCount}
}

type countList struct {
	target             *[]int
	minCount, maxCount int
}

func (countList) Type() string { return "N,..." }
func (countList) IsList()      {}

func (c countList) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		var count int
		item = strings.TrimSpace(item)
		if len(item) == 3 && item[0] == '0' {
			return ErrThousandsSeparator
		}
		if err := NewCount(&count, c.minCount, c.maxCount).Set(item); err != nil {
			return err
		}
		*c.target = append(*c.target, count)
	}
	return nil
}

func (c countList) String() string {
	var items []string
	for _, count := range *c.target {
		items = append(items, strconv.Itoa(count))
	}
	return strings.Join(items, ",")
}

func (c countList) JSON() string { return "[" + c.String() + "]" }

// ErrThousandsSeparator is the error for a list in which a comma appears to be a thousands separator.
var ErrThousandsSeparator = errors.New("a comma separates list items, not thousands; " +
	"write ten thousand as 10000 or 10k")

// IsList reports whether value accepts multiple items.
func IsList(value pflag.Value) bool {
	switch value.(type) {
	case interface{ IsList() }, pflag.SliceValue:
		return true
	}
	return false
}
