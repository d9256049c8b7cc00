package jinja

import (
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

func isLower(char rune) bool { return unicode.In(char, unicode.Lower, unicode.Other_Lowercase) }
func isUpper(char rune) bool { return unicode.In(char, unicode.Upper, unicode.Other_Uppercase) }
func isCased(char rune) bool { return isLower(char) || isUpper(char) || unicode.IsTitle(char) }

// convertCase applies a full Unicode case mapping to text, as Python does, so one character may map to several.
func (r *renderer) convertCase(text string, newCaser func(language.Tag, ...cases.Option) cases.Caser) string {
	r.chargeCostPerItem(int64(len(text))+entryCost, 8)
	return newCaser(language.Und).String(text)
}

// capitalizeString implements Python's str.capitalize. It lowercases the remainder together with the first character,
// because the mapping of a final sigma depends on the preceding character.
func (r *renderer) capitalizeString(text string) string {
	firstChar := text[:findByteOffset(text, 1)]
	titleChar, lowerText := r.convertCase(firstChar, cases.Title), r.convertCase(text, cases.Lower)
	return titleChar + lowerText[len(r.convertCase(firstChar, cases.Lower)):]
}

func changeCase(r *renderer, text string, args arguments) Value {
	r.bindArguments(args, 0)
	switch args.calleeName {
	case "upper":
		return String(r.convertCase(text, cases.Upper))
	case "lower":
		return String(r.convertCase(text, cases.Lower))
	case "capitalize":
		return String(r.capitalizeString(text))
	}
	return r.mapWords(text, isCased, r.capitalizeString)
}

// mapWords applies transform to each maximal sequence of characters in text that satisfy isWordChar.
func (r *renderer) mapWords(text string, isWordChar func(rune) bool, transform func(string) string) Value {
	r.chargeCostPerItem(int64(len(text)), 8)
	var output strings.Builder
	for text != "" {
		word := strings.TrimLeftFunc(text, func(char rune) bool { return !isWordChar(char) })
		remainder := strings.TrimLeftFunc(word, isWordChar)
		output.WriteString(text[:len(text)-len(word)] + transform(word[:len(word)-len(remainder)]))
		text = remainder
	}
	return String(output.String())
}

func testCharacterClass(r *renderer, text string, args arguments) Value {
	r.bindArguments(args, 0)
	r.chargeCostPerItem(int64(len(text)), 4)
	allCharsMatch := func(predicate func(rune) bool) bool {
		return text != "" && !strings.ContainsFunc(text, func(char rune) bool { return !predicate(char) })
	}
	switch args.calleeName {
	case "isdigit":
		isOtherNumber := func(char rune) bool { return unicode.Is(unicode.No, char) }
		if strings.ContainsFunc(text, isOtherNumber) && allCharsMatch(unicode.IsNumber) {
			r.raiseUnsupported("isdigit on numbers such as ²")
		}
		return Bool(allCharsMatch(unicode.IsDigit))
	case "isalpha":
		return Bool(allCharsMatch(unicode.IsLetter))
	case "isalnum":
		return Bool(allCharsMatch(func(char rune) bool { return unicode.In(char, unicode.Letter, unicode.Number) }))
	case "isspace":
		return Bool(allCharsMatch(IsSpace))
	}
	hasExpectedCase := isLower
	if args.calleeName == "isupper" {
		hasExpectedCase = isUpper
	}
	isAllowed := func(char rune) bool { return hasExpectedCase(char) || !isCased(char) }
	return Bool(strings.ContainsFunc(text, hasExpectedCase) && allCharsMatch(isAllowed))
}
