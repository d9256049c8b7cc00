package tokenizer

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const unboundedRepeat = 1 << 30

// A patternItem is one element of a pattern: a character set, a group or an anchor, with its quantifier.
type patternItem struct {
	kind                 nodeKind
	set                  charSet
	minRepeat, maxRepeat int
	isPossessive         bool
	group                [][]patternItem // the alternatives of a group or lookahead
}

// A patternParser parses the subset of Oniguruma's syntax that split patterns use.
type patternParser struct {
	remainingSource string
	ignoreCase      bool // true inside (?i:)
	err             error
}

func parsePattern(source string) ([][]patternItem, error) {
	if len(source) > limits.MaxPatternBytes {
		return nil, fmt.Errorf("a split pattern has %s bytes, which exceeds the limit of %s",
			humanize.FormatInt(len(source)), humanize.FormatInt(limits.MaxPatternBytes))
	}
	p := patternParser{remainingSource: source}
	alternatives := p.parseAlternatives()
	if p.remainingSource != "" {
		p.setUnsupportedError("an unmatched closing parenthesis")
	}
	return alternatives, p.err
}

func (p *patternParser) setUnsupportedError(feature string) {
	if p.err == nil {
		p.err = fmt.Errorf("%s in a split pattern is not supported (before %s)",
			feature, humanize.QuoteInput(p.remainingSource))
	}
	p.remainingSource = ""
}

func (p *patternParser) acceptPrefix(prefix string) (hasPrefix bool) {
	p.remainingSource, hasPrefix = strings.CutPrefix(p.remainingSource, prefix)
	return hasPrefix
}

func (p *patternParser) parseAlternatives() [][]patternItem {
	alternatives := [][]patternItem{nil}
	for p.remainingSource != "" && p.remainingSource[0] != ')' {
		if p.acceptPrefix("|") {
			alternatives = append(alternatives, nil)
		} else {
			lastIndex := len(alternatives) - 1
			alternatives[lastIndex] = append(alternatives[lastIndex], p.parseQuantifier(p.parseAtom()))
		}
	}
	return alternatives
}

func (p *patternParser) parseAtom() patternItem {
	switch {
	case p.acceptPrefix("(?i:"):
		savedIgnoreCase := p.ignoreCase
		defer func() { p.ignoreCase = savedIgnoreCase }()
		p.ignoreCase = true
		return p.parseGroup(alternationNode)
	case p.acceptPrefix("(?="):
		return p.parseGroup(lookaheadNode)
	case p.acceptPrefix("(?!"):
		return p.parseGroup(negativeLookaheadNode)
	case p.acceptPrefix("(?:"), !strings.HasPrefix(p.remainingSource, "(?") && p.acceptPrefix("("):
		return p.parseGroup(alternationNode)
	case p.acceptPrefix("$"):
		return patternItem{kind: lineEndNode}
	case strings.ContainsAny(p.remainingSource[:1], "(^*+?{"):
		p.setUnsupportedError(humanize.QuoteInput(p.remainingSource[:1]))
		return patternItem{}
	case p.acceptPrefix("."):
		return patternItem{set: p.applyCaseFolding(charSet{{'\n', '\n'}}.complement())}
	}
	return patternItem{set: p.applyCaseFolding(p.parseCharSet())}
}

func (p *patternParser) parseGroup(kind nodeKind) patternItem {
	item := patternItem{kind: kind, group: p.parseAlternatives()}
	if !p.acceptPrefix(")") {
		p.setUnsupportedError("an unclosed group")
	}
	return item
}

// ligatures are the pairs of ASCII letters that are the case folding of a single character.
var ligatures = []string{"ss", "st", "ff", "fi", "fl"}

// applyCaseFolding returns set with the case variants of its characters if the parser is inside (?i:), which split
// patterns use for English contractions.
func (p *patternParser) applyCaseFolding(set charSet) charSet {
	if !p.ignoreCase {
		return set
	}
	var caseVariants charSet
	for _, charRange := range set {
		if charRange.maxRune >= utf8.RuneSelf {
			p.setUnsupportedError("case-insensitive matching of non-ASCII characters")
			return nil
		}
		for char := charRange.minRune; char <= charRange.maxRune; char++ {
			for variant := unicode.SimpleFold(char); variant != char; variant = unicode.SimpleFold(variant) {
				caseVariants = append(caseVariants, runeRange{variant, variant})
			}
		}
	}
	set = set.union(caseVariants)
	for _, ligature := range ligatures {
		if set.containsRune(rune(ligature[0])) && p.remainingSource != "" && p.remainingSource[0]|0x20 == ligature[1] {
			p.setUnsupportedError("case-insensitive matching of " + ligature)
		}
	}
	return set
}

var intervalPattern = regexp.MustCompile(`^\{(\d{1,5})(,?)(\d{0,5})\}`)

func (p *patternParser) parseQuantifier(item patternItem) patternItem {
	item.minRepeat, item.maxRepeat = 1, 1
	switch interval := intervalPattern.FindStringSubmatch(p.remainingSource); {
	case p.acceptPrefix("?"):
		item.minRepeat, item.isPossessive = 0, p.acceptPrefix("+")
	case p.acceptPrefix("*"):
		item.minRepeat, item.maxRepeat, item.isPossessive = 0, unboundedRepeat, p.acceptPrefix("+")
	case p.acceptPrefix("+"):
		item.maxRepeat, item.isPossessive = unboundedRepeat, p.acceptPrefix("+")
	case interval != nil:
		p.acceptPrefix(interval[0])
		item.minRepeat, _ = strconv.Atoi(interval[1])
		item.maxRepeat, _ = strconv.Atoi(interval[3])
		if interval[2] == "" {
			item.maxRepeat = item.minRepeat
		} else if interval[3] == "" {
			item.maxRepeat = unboundedRepeat
		}
	}
	// Only a character set can repeat. An alternation can also be optional.
	needsCharSet := item.maxRepeat != 1 || item.isPossessive || item.minRepeat == 0 && item.kind != alternationNode
	if item.maxRepeat < max(item.minRepeat, 1) || needsCharSet && item.kind != charSetNode {
		p.setUnsupportedError("a repeated group, a quantified anchor or an empty repeat range")
	}
	return item
}

// parseCharSet parses a literal character, an escape sequence or a character class.
func (p *patternParser) parseCharSet() charSet {
	switch {
	case strings.HasPrefix(p.remainingSource, "[:"):
		p.setUnsupportedError("a POSIX class")
		return nil
	case p.acceptPrefix("["):
		return p.parseCharClass()
	case p.acceptPrefix(`\`):
		return p.parseEscape()
	}
	return newSingleCharSet(p.parseChar())
}

func newSingleCharSet(char rune) charSet { return charSet{{char, char}} }

func (s charSet) isSingleChar() bool { return len(s) == 1 && s[0].minRune == s[0].maxRune }

func (p *patternParser) parseChar() rune {
	char, runeBytes := utf8.DecodeRuneInString(p.remainingSource)
	if runeBytes == 0 {
		p.setUnsupportedError("an unterminated character class or escape")
	}
	p.remainingSource = p.remainingSource[runeBytes:]
	return char
}

func (p *patternParser) parseCharClass() (set charSet) {
	isNegated := p.acceptPrefix("^")
	if strings.HasPrefix(p.remainingSource, "]") || isNegated && p.ignoreCase {
		p.setUnsupportedError("a character class that is empty, or negated and case-insensitive,")
	}
	for p.err == nil && !p.acceptPrefix("]") {
		if strings.HasPrefix(p.remainingSource, "&&") {
			p.setUnsupportedError("an intersection of character classes")
		}
		member := p.parseCharSet()
		if !strings.HasPrefix(p.remainingSource, "-]") && p.acceptPrefix("-") {
			rangeEnd := p.parseCharSet()
			if !member.isSingleChar() || !rangeEnd.isSingleChar() || rangeEnd[0].minRune < member[0].minRune {
				p.setUnsupportedError("a character range with reversed or multi-character bounds")
				return nil
			}
			member = charSet{{member[0].minRune, rangeEnd[0].minRune}}
		}
		set = set.union(member)
	}
	if isNegated {
		return set.complement()
	}
	return set
}

func (p *patternParser) parseEscape() (set charSet) {
	escapeChar := p.parseChar()
	switch escapeChar {
	case 's', 'S':
		set = whitespaceSet
	case 'd', 'D':
		set = lookupCategory("Nd")
	case 'p', 'P':
		name, remainingSource, _ := strings.Cut(p.remainingSource, "}")
		if name, hasBrace := strings.CutPrefix(name, "{"); hasBrace {
			set = lookupCategory(name)
		}
		if set == nil {
			p.setUnsupportedError(`a \p other than a general category`)
			return nil
		}
		p.remainingSource = remainingSource
	default:
		if i := strings.IndexRune("tnvfr", escapeChar); i >= 0 {
			return newSingleCharSet('\t' + rune(i))
		}
		if escapeChar < utf8.RuneSelf && (unicode.IsLetter(escapeChar) || unicode.IsDigit(escapeChar)) {
			p.setUnsupportedError(`\` + string(escapeChar))
		}
		return newSingleCharSet(escapeChar)
	}
	if unicode.IsUpper(escapeChar) {
		return set.complement()
	}
	return set
}
