package infile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A decimalMark is a set of decimal separators.
type decimalMark uint8

const (
	decimalPoint decimalMark = 1 << iota
	decimalComma

	bothMarks = decimalPoint | decimalComma
)

var marksByName = map[string]decimalMark{"point": decimalPoint, "comma": decimalComma}

// DecimalSeparatorNames returns the valid values of the DecimalSeparator field.
func DecimalSeparatorNames() []string { return []string{"point", "comma"} }

// parseMark returns the decimalMark for text, or 0 if text is neither a point nor a comma.
func parseMark(text string) decimalMark {
	switch text {
	case ".":
		return decimalPoint
	case ",":
		return decimalComma
	}
	return 0
}

// A numberCell is a cell of a numeric column, with the evidence that it provides about the file's decimal separator.
type numberCell struct {
	// text is the number in JSON syntax. An ambiguous mark is interpreted as a thousands separator.
	text string
	// evidence is the only decimal separator with which the cell is valid, or 0.
	evidence decimalMark
	// ambiguousMark is set for a number such as 1.234, whose mark may be a thousands or a decimal separator.
	ambiguousMark decimalMark
}

var groupedNumberPattern = regexp.MustCompile(`^([1-9]\d{0,2}(?:([.,'’ \x{a0}\x{202f}])\d{3})+)([.,]\d+)?$`)

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(char rune) bool { return char < '0' || char > '9' })
}

// classifyNumber normalizes cell and extracts its evidence. A cell that is not a number is unchanged.
func classifyNumber(cell string, kind CellKind, separator rune) numberCell {
	if isDigits(cell) || strings.Contains(cell, ":") {
		return numberCell{text: cell} // fast path for an integer or a date, as in nearly all cells
	}
	parts := groupedNumberPattern.FindStringSubmatch(cell)
	if parts == nil {
		i := strings.IndexAny(cell, ".,")
		if i < 0 || !isDigits(strings.TrimPrefix(cell[:i], "-")) || !isDigits(cell[i+1:]) {
			return numberCell{text: cell}
		}
		return numberCell{text: strings.Replace(cell, ",", ".", 1), evidence: parseMark(cell[i : i+1])}
	}
	groups, groupMark, fraction := parts[1], parts[2], parts[3]
	number := numberCell{text: strings.ReplaceAll(groups, groupMark, "") + strings.Replace(fraction, ",", ".", 1)}
	switch mark := parseMark(groupMark); {
	case fraction != "":
		number.evidence = parseMark(fraction[:1])
	case mark == 0:
	case strings.Count(cell, groupMark) > 1:
		number.evidence = bothMarks &^ mark
	case kind == CountCell && !strings.HasSuffix(cell, "000") && (separator != ',' || mark == decimalComma):
		number.evidence = bothMarks &^ mark // a count has no fractional part
	default:
		number.ambiguousMark = mark
	}
	return number
}

// A markResolver finds the decimal separator of one file. The result does not depend on the order of rows.
type markResolver struct {
	explicitMark decimalMark
	// evidence is the set of decimal separators that unambiguous cells use.
	evidence decimalMark
	// appliedMark is the decimal separator with which ambiguous cells have been parsed, starting with
	// firstAmbiguousCell.
	appliedMark              decimalMark
	firstAmbiguousCell       string
	firstAmbiguousLineNumber int
}

// resolveMark returns the decimal separator for an ambiguous number, or 0 if the file implies neither or both.
func (m *markResolver) resolveMark(number numberCell, kind CellKind, separator rune) decimalMark {
	switch {
	case m.explicitMark != 0:
		return m.explicitMark
	case m.evidence == bothMarks:
		return 0
	case m.evidence != 0:
		return m.evidence
	case separator == ',': // spreadsheets use this cell separator with a decimal point
		return decimalPoint
	case separator == ';' && kind == DecimalCell && number.ambiguousMark == decimalComma:
		return decimalComma
	}
	return 0
}

// isContradicted reports whether a cell has used a decimal separator other than appliedMark.
func (m *markResolver) isContradicted() bool {
	return m.explicitMark == 0 && m.appliedMark != 0 && m.evidence&^m.appliedMark != 0
}

const separatorHint = "specify --decimal-separator point or --decimal-separator comma"

// newAmbiguityError returns the error for an ambiguous cell. The error cannot be skipped, because skipping would drop
// valid rows.
func newAmbiguityError(columnName, cell string) error {
	return fmt.Errorf("%s: %s is ambiguous: the mark may be a thousands separator or a decimal separator, "+
		"and no other number in the file resolves it; %s", columnName, humanize.QuoteInput(cell), separatorHint)
}

// newContradictionError returns the error for the cell that made isContradicted true. The error cannot be
// skipped.
func (m *markResolver) newContradictionError(columnName, cell string) error {
	return fmt.Errorf("%s: %s implies a different decimal separator from the one applied to %s on line %d, "+
		"which is ambiguous: the mark may be a thousands separator or a decimal separator; %s", columnName,
		humanize.QuoteInput(cell), humanize.QuoteInput(m.firstAmbiguousCell), m.firstAmbiguousLineNumber, separatorHint)
}
