package jsonscan

import (
	"fmt"
	"iter"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/excerpt"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A ValueError describes valid JSON that is not a valid value for its field.
type ValueError struct{ Problem, omittedText string }

func (e *ValueError) Error() string { return e.Problem }

// OmittedText implements excerpt.Source.
func (e *ValueError) OmittedText() string { return e.omittedText }

// RejectValue stops the scanner with a ValueError, unless the scanner already has an error.
func (s *Scanner) RejectValue(format string, args ...any) {
	s.setError(&ValueError{fmt.Sprintf(format, args...), excerpt.FindOmittedText(args...)})
}

// beginList consumes the opening bracket of a list, and reports whether the list has entries.
func (s *Scanner) beginList() bool {
	if !s.acceptByte('[') {
		s.RejectValue("%s is not a list", s.ReadValue())
		return false
	}
	return !s.acceptByte(']') && s.err == nil
}

// advanceToNextEntry consumes the comma or bracket after an entry, and reports whether another entry follows.
func (s *Scanner) advanceToNextEntry(entryCount, maxEntries int) bool {
	if entryCount > maxEntries {
		s.RejectValue("exceeds the limit of %s entries", humanize.FormatInt(maxEntries))
	}
	if s.acceptByte(',') {
		return true
	}
	s.expectByte(']', "a comma or a closing bracket")
	return false
}

// Entries yields the 0-based index of each entry of a list of at most maxEntries entries. The loop body must
// consume the entry.
func (s *Scanner) Entries(maxEntries int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, hasMore := 0, s.beginList(); hasMore && yield(i); hasMore = s.advanceToNextEntry(i, maxEntries) {
			i++
		}
	}
}

// ReadIdentifiers consumes a list of at most maxEntries strings or numbers, and appends them to list as identifiers.
func (s *Scanner) ReadIdentifiers(list []string, maxEntries int) []string {
	for i := range s.Entries(maxEntries) {
		value := s.ReadValue()
		text, err := value.ParseIdentifier()
		if err != nil {
			s.RejectValue("entry %d, %s, %v", i, value, err)
		}
		list = append(list, text)
	}
	return list
}

// ReadIntegers consumes a list of at most maxEntries integers, and appends them to list. It calls parse for each
// entry that is not a short sequence of digits.
func (s *Scanner) ReadIntegers[T int64 | uint64](list []T, maxEntries int, parse func(Value) (T, error)) []T {
	for hasMore := s.beginList(); hasMore; hasMore = s.advanceToNextEntry(len(list), maxEntries) {
		for len(list) <= maxEntries {
			if len(list) == cap(list) {
				list = slices.Grow(list, min(len(list), maxEntries-len(list))+1)
			}
			spareCapacity := list[len(list):cap(list)]
			parsedCount, endOffset := parseShortIntegers(s.buf, s.offset, spareCapacity)
			list, s.offset = list[:len(list)+parsedCount], endOffset
			if parsedCount < len(spareCapacity) {
				break
			}
		}
		value := s.ReadValue()
		number, err := parse(value)
		if err != nil {
			s.RejectValue("entry %d, %s, %v", len(list), value, err)
		}
		list = append(list, number)
	}
	return list
}
