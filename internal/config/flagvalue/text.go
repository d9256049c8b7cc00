package flagvalue

import (
	"strings"
)

// NewText returns a Value that stores its text unchanged. *target stays nil while the flag is unset, because the empty
// string is a valid value.
func NewText(target **string) Value { return textValue{target} }

type textValue struct{ target **string }

func (textValue) Type() string { return "TEXT" }

func (t textValue) Set(value string) error {
	*t.target = &value
	return nil
}

func (t textValue) String() string {
	if *t.target == nil {
		return ""
	}
	return **t.target
}

func (t textValue) JSON() string { return EncodeJSON(*t.target) }

// NewTextList returns a Value that appends the text of each occurrence of the flag to target.
func NewTextList(target *[]string) Value { return textList{target} }

type textList struct{ target *[]string }

func (textList) Type() string     { return "TEXT" }
func (t textList) String() string { return strings.Join(*t.target, ", ") }

func (t textList) Set(value string) error {
	*t.target = append(*t.target, value)
	return nil
}

func (t textList) JSON() string { return EncodeJSON(*t.target) }
