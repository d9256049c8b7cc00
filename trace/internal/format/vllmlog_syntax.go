package format

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

var (
	logLevels = []string{"DEBUG", "INFO", "WARNING", "ERROR"}
	// vllmPrefixPattern matches a line's level and time, with optional color escapes.
	vllmPrefixPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:` + strings.Join(logLevels,
			"|") + `)(?:\x1b\[[\d;]*m| )+\d\d-\d\d \d\d:\d\d:\d\d`)
	})
	yearlessTimePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\d\d-\d\d \d\d:\d\d:\d\d(?:[.,]\d{1,9})?`)
	})
	// collectorTimePattern matches the time that docker and kubectl prepend to a line with --timestamps.
	collectorTimePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)`)
	})
)

// A logClock parses log times that have no year.
type logClock struct {
	// lastTime is the most recently parsed time, in a synthetic year.
	lastTime time.Time
	// leapDay is February 29 once that date has been parsed, and is otherwise zero.
	leapDay time.Time
}

// parseTime returns the time in prefix as a date in UTC. The date has a fraction of a second only if the time in prefix
// has a fraction, since a replay spreads the requests whose times have no fraction.
func (c *logClock) parseTime(prefix string) (string, error) {
	const fractionalLayout = "2006-01-02T15:04:05.000000Z"
	if collectorTime, err := time.Parse(time.RFC3339, collectorTimePattern().FindString(prefix)); err == nil {
		return collectorTime.UTC().Format(fractionalLayout), nil
	}
	text := yearlessTimePattern().FindString(prefix)
	loggedTime, err := time.Parse("01-02 15:04:05", text) // year 0 is a leap year, so every date parses
	if err != nil {
		return "", errors.New("the line has no timestamp such as 03-05 09:07:02 before its request; " +
			"expected an unmodified vLLM log")
	}
	timeLayout := time.RFC3339
	if strings.ContainsAny(text, ".,") {
		timeLayout = fractionalLayout
	}

	// Choose the year that is nearest to the previous time. 2002 and the adjacent years are not leap years.
	year := 2002
	if !c.lastTime.IsZero() {
		year = c.lastTime.Year() + int(c.lastTime.Month()-loggedTime.Month())/7
	}
	c.lastTime = loggedTime.AddDate(year, 0, 0) // AddDate converts February 29 to March 1
	switch {
	case loggedTime.Month() == time.February && loggedTime.Day() == 29:
		c.leapDay = c.lastTime.Truncate(24 * time.Hour)
	case !c.leapDay.IsZero() && !c.lastTime.Before(c.leapDay):
		return c.lastTime.AddDate(0, 0, 1).Format(timeLayout), nil
	}
	return c.lastTime.Format(timeLayout), nil
}

// cutPythonString parses a string or None, in the syntax of Python's repr, from the start of line.
func cutPythonString(line []byte) (text string, remainder []byte, isTerminated bool) {
	if remainder, ok := bytes.CutPrefix(line, []byte("None")); ok {
		return "", remainder, true
	}
	if len(line) == 0 || line[0] != '\'' && line[0] != '"' {
		return "", nil, false
	}
	var decodedText []byte
	quote, remainder := line[0], line[1:]
	for {
		specialOffset := bytes.IndexAny(remainder, string(quote)+`\`)
		if specialOffset < 0 {
			return "", nil, false
		}
		decodedText, remainder = append(decodedText, remainder[:specialOffset]...), remainder[specialOffset:]
		if remainder[0] == quote {
			return string(decodedText), remainder[1:], true
		}
		// Go's escapes equal Python's, except for a lone surrogate.
		escape := string(remainder[:min(len(remainder), len(`\U0001f600`))])
		character, _, unparsedText, err := strconv.UnquoteChar(escape, quote)
		if err != nil {
			character, unparsedText = utf8.RuneError, escape[min(len(escape), 2):]
		}
		decodedText, remainder = utf8.AppendRune(decodedText, character), remainder[len(escape)-len(unparsedText):]
	}
}
