package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// A normalizationForm is NFC or NFKC as Hugging Face implements it. It differs from package norm in two ways: it
// normalizes only the characters of Unicode 9, and it has no limit on the number of consecutive combining marks.
type normalizationForm struct{ composedForm, decomposedForm norm.Form }

var (
	nfc  = normalizationForm{norm.NFC, norm.NFD}
	nfkc = normalizationForm{norm.NFKC, norm.NFKD}
)

func (f normalizationForm) normalizeText(text string) string {
	var result strings.Builder
	for {
		normalizedBytes := f.composedForm.QuickSpanString(text)
		if normalizedBytes == len(text) {
			if result.Len() == 0 {
				return text
			}
			return result.String() + text
		}
		result.WriteString(text[:normalizedBytes])
		// Composition and reordering never cross the boundary before an ASCII character.
		endOffset := normalizedBytes + 1
		for endOffset < len(text) && text[endOffset] >= utf8.RuneSelf {
			endOffset++
		}
		result.WriteString(f.normalizeWithoutQuickCheck(text[normalizedBytes:endOffset]))
		text = text[endOffset:]
	}
}

// A decomposedChar is a character with its canonical combining class, which is 0 for a starter. isAssigned is true if
// Unicode 9 defines the character.
type decomposedChar struct {
	rune
	combiningClass uint8
	isAssigned     bool
}

// normalizeWithoutQuickCheck applies decomposition, canonical ordering and canonical composition to text.
func (f normalizationForm) normalizeWithoutQuickCheck(text string) string {
	chars := f.decomposeText(text)
	for i := 0; i < len(chars); i++ {
		startIndex := i
		for i < len(chars) && chars[i].combiningClass != 0 {
			i++
		}
		slices.SortStableFunc(chars[startIndex:i], func(left, right decomposedChar) int {
			return cmp.Compare(left.combiningClass, right.combiningClass)
		})
	}
	var result []rune
	// lastClass is the combining class of the last character after the starter, or -1 if there is none.
	starterIndex, lastClass := -1, -1
	for _, char := range chars {
		if starterIndex >= 0 && char.isAssigned && lastClass < int(char.combiningClass) {
			composedPair := norm.NFC.String(string([]rune{result[starterIndex], char.rune}))
			if composedChar, runeBytes := utf8.DecodeRuneInString(composedPair); runeBytes == len(composedPair) {
				result[starterIndex] = composedChar
				continue
			}
		}
		result, lastClass = append(result, char.rune), int(char.combiningClass)
		switch {
		case !char.isAssigned:
			starterIndex = -1
		case char.combiningClass == 0:
			starterIndex, lastClass = len(result)-1, -1
		}
	}
	return string(result)
}

func (f normalizationForm) decomposeText(text string) (chars []decomposedChar) {
	assignedTable := rangetable.Assigned("9.0.0")
	for _, char := range text {
		if !unicode.Is(assignedTable, char) {
			chars = append(chars, decomposedChar{rune: char})
			continue
		}
		for _, component := range f.decomposedForm.String(string(char)) {
			chars = append(chars, decomposedChar{component, norm.NFD.PropertiesString(string(component)).CCC(), true})
		}
	}
	return chars
}
