package jinja

import (
	"slices"
	"strings"
)

func (r *renderer) requireSeparator(value Value) string {
	separator := r.requireString(value)
	if separator == "" {
		r.raiseError("the separator argument is an empty string")
	}
	return separator
}

// cutAtSeparator splits text at the first occurrence of separator, or at the last if fromEnd is true. An empty
// separator matches one whitespace character. part is the text before the separator, or after the separator if fromEnd
// is true.
func cutAtSeparator(text, separator string, fromEnd bool) (part, remainder string, hasSeparator bool) {
	var offset int
	switch {
	case separator == "" && fromEnd:
		offset = strings.LastIndexFunc(text, IsSpace)
	case separator == "":
		offset = strings.IndexFunc(text, IsSpace)
	case fromEnd:
		offset = strings.LastIndex(text, separator)
	default:
		offset = strings.Index(text, separator)
	}
	if offset < 0 {
		return text, "", false
	}
	endOffset := offset + len(separator)
	if separator == "" {
		endOffset += findByteOffset(text[offset:], 1)
	}
	if fromEnd {
		return text[endOffset:], text[:offset], true
	}
	return text[:offset], text[endOffset:], true
}

func splitString(r *renderer, text string, args arguments) Value {
	boundArgs, separator := r.bindArguments(args, 0, "sep", "maxsplit"), ""
	if !isNoneOrOmitted(boundArgs[0]) {
		separator = r.requireSeparator(boundArgs[0])
	}
	r.chargeScanCost(len(text))
	remainingSplits := r.requireInt(valueOrDefault(boundArgs[1], Int(-1)))
	fromEnd, trim := args.calleeName == "rsplit", strings.TrimLeftFunc
	if fromEnd {
		trim = strings.TrimRightFunc
	}
	var parts List
	for hasMore := true; hasMore; remainingSplits-- {
		if separator == "" {
			text = trim(text, IsSpace)
			if text == "" {
				break
			}
		}
		part := text
		hasMore = remainingSplits != 0
		if hasMore {
			part, text, hasMore = cutAtSeparator(text, separator, fromEnd)
		}
		r.chargeCost(2 * itemCost)
		parts = append(parts, String(part))
	}
	if fromEnd {
		slices.Reverse(parts)
	}
	return parts
}

func partitionString(r *renderer, text string, args arguments) Value {
	separator, fromEnd := r.requireSeparator(r.bindArguments(args, 1, "")[0]), args.calleeName == "rpartition"
	r.chargeScanCost(len(text))
	part, remainder, hasSeparator := cutAtSeparator(text, separator, fromEnd)
	if !hasSeparator {
		separator = ""
	}
	if fromEnd {
		part, remainder = remainder, part
	}
	return tuple{String(part), String(separator), String(remainder)}
}

func (r *renderer) splitAtLineBreaks(text string, keepEnds bool) (lines []string) {
	r.chargeCost(len(text))
	for text != "" {
		r.chargeCost(2 * itemCost)
		lineEnd := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if lineEnd < 0 {
			return append(lines, text)
		}
		nextLineStart := lineEnd + findByteOffset(text[lineEnd:], 1)
		if strings.HasPrefix(text[lineEnd:], "\r\n") {
			nextLineStart++
		}
		if keepEnds {
			lineEnd = nextLineStart
		}
		lines, text = append(lines, text[:lineEnd]), text[nextLineStart:]
	}
	return lines
}

func splitLines(r *renderer, text string, args arguments) Value {
	var list List
	for _, line := range r.splitAtLineBreaks(text, IsTruthy(r.bindArguments(args, 0, "keepends")[0])) {
		list = append(list, String(line))
	}
	return list
}
