package tokenizer

import (
	"cmp"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// categoryTable lists the code points of each general category in Unicode 16, which Hugging Face's regular
// expressions use. Go's tables are from a different Unicode version, which changes with the compiler.
//
//go:generate sh -c "python3.14 categories.py > categories.txt"
//go:embed categories.txt
var categoryTable string

// A runeRange is the code points from minRune to maxRune, inclusive.
type runeRange struct{ minRune, maxRune rune }

// A charSet is a sorted list of ranges that neither overlap nor are adjacent.
type charSet []runeRange

var whitespaceSet = charSet{
	{'\t', '\r'}, {' ', ' '}, {0x85, 0x85}, {0xA0, 0xA0}, {0x1680, 0x1680}, {0x2000, 0x200A},
	{0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000},
}

// lookupCategory returns the characters of a general category such as Lu, or of a major class such as L. It returns
// nil for any other name.
func lookupCategory(name string) (set charSet) {
	for line := range strings.Lines(categoryTable) {
		if name == "" || len(name) > 2 || !strings.HasPrefix(line, name) {
			continue
		}
		for field := range strings.FieldsSeq(line[2:]) {
			firstHex, lastHex, _ := strings.Cut(field, "-")
			minRune, _ := strconv.ParseInt(firstHex, 16, 32)
			maxRune, _ := strconv.ParseInt(cmp.Or(lastHex, firstHex), 16, 32)
			set = append(set, runeRange{rune(minRune), rune(maxRune)})
		}
	}
	return set.union(nil)
}

func (s charSet) containsRune(char rune) bool {
	lowIndex, highIndex := 0, len(s)
	for lowIndex < highIndex {
		if midIndex := (lowIndex + highIndex) / 2; s[midIndex].maxRune < char {
			lowIndex = midIndex + 1
		} else {
			highIndex = midIndex
		}
	}
	return lowIndex < len(s) && s[lowIndex].minRune <= char
}

// union returns the union of s and otherSet, whose ranges may be unsorted or overlap.
func (s charSet) union(otherSet charSet) (set charSet) {
	ranges := slices.Concat(s, otherSet)
	slices.SortFunc(ranges, func(left, right runeRange) int { return cmp.Compare(left.minRune, right.minRune) })
	for _, charRange := range ranges {
		if lastIndex := len(set) - 1; lastIndex >= 0 && charRange.minRune <= set[lastIndex].maxRune+1 {
			set[lastIndex].maxRune = max(set[lastIndex].maxRune, charRange.maxRune)
		} else {
			set = append(set, charRange)
		}
	}
	return set
}

func (s charSet) complement() (set charSet) {
	var gapStart rune
	for _, charRange := range s {
		if charRange.minRune > gapStart {
			set = append(set, runeRange{gapStart, charRange.minRune - 1})
		}
		gapStart = charRange.maxRune + 1
	}
	if gapStart <= unicode.MaxRune {
		set = append(set, runeRange{gapStart, unicode.MaxRune})
	}
	return set
}
