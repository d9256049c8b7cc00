package format

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A truncationDetector infers whether vLLM's --max-log-len has truncated the logged prompts, which no request line
// indicates.
type truncationDetector struct {
	// maxLogLength is the value of --max-log-len if the log includes the server's startup, and otherwise 0.
	maxLogLength int
	// maxLength is the largest id count or character count of any prompt. equalLengthCount counts the prompts with
	// maxLength of both ids and characters, which is unlikely without truncation.
	maxLength, equalLengthCount int
	// maxTokens is the largest id count, or character count for a prompt without ids. maxTokensCount counts the prompts
	// of length maxTokens.
	maxTokens, maxTokensCount int
}

var maxLogLenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bmax_log_len(?:': |=)(\d{1,9})`)
})

// parseServerArguments reads --max-log-len if line lists the arguments of a starting server.
func (d *truncationDetector) parseServerArguments(prefix string, line []byte) {
	if strings.Contains(prefix, "args: ") {
		d.maxLogLength = 0
		if match := maxLogLenPattern().FindSubmatch(line); match != nil {
			d.maxLogLength, _ = strconv.Atoi(string(match[1])) // the pattern allows at most 9 digits
		}
	}
}

func (d *truncationDetector) addIDs(text string, idList []byte) error {
	firstID, _, _ := bytes.Cut(bytes.Trim(idList, "[] "), []byte(","))
	if len(firstID) == 0 {
		return newTruncationError(0)
	}
	idCount, characterCount := bytes.Count(idList, []byte(","))+1, utf8.RuneCountInString(text)
	if characterCount > d.maxLength {
		d.maxLength, d.equalLengthCount = characterCount, 0
	}
	// A byte-level tokenizer produces as many ids as characters without truncation.
	return d.addLength(idCount, idCount == characterCount && string(firstID) != strconv.Itoa(int(text[0])))
}

func (d *truncationDetector) addLength(promptLength int, hasEqualCounts bool) error {
	if promptLength > d.maxLength {
		d.maxLength, d.equalLengthCount = promptLength, 0
	}
	if hasEqualCounts && promptLength == d.maxLength {
		d.equalLengthCount++
	}
	if promptLength > d.maxTokens {
		d.maxTokens, d.maxTokensCount = promptLength, 0
	}
	if promptLength == d.maxTokens {
		d.maxTokensCount++
	}
	if promptLength == d.maxLogLength {
		return newTruncationError(promptLength)
	}
	return nil
}

func (d *truncationDetector) checkTruncation() error {
	// A single short prompt can have equal id and character counts without truncation.
	if d.equalLengthCount > 1 && d.maxLength >= 4 || d.equalLengthCount > 0 && d.maxLength >= 16 {
		return newTruncationError(d.maxLength)
	}
	return nil
}

// addWarning adds a warning if maxTokensCount exceeds both 2 and 5% of promptCount. The condition is not an error,
// since a fixed-length benchmark also has equal lengths.
func (d *truncationDetector) addWarning(warnings WarningSink, promptCount int) {
	if d.maxTokensCount > max(2, promptCount/20) {
		warnings.Add("log_may_be_cut", "%s of %s have the same length, %s, and none is longer. "+
			"If vLLM ran with --max-log-len, the prompts are truncated and every metric is invalid",
			humanize.FormatInt(d.maxTokensCount), humanize.FormatCount(promptCount, "prompt"),
			humanize.FormatInt(d.maxTokens))
	}
}

func newTruncationError(promptLength int) error {
	return fmt.Errorf("--max-log-len has truncated prompts to %s, which hides where they differ; "+
		"restart vLLM without it",
		humanize.FormatCount(promptLength, "token"))
}
