package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A vllmLog converts each log line that contains a prompt to a completion request. It implements infile.LogFormat.
type vllmLog struct {
	// isFormatExplicit is set if the user selected the vllm-log format.
	isFormatExplicit bool
	// records is the source of the converted lines.
	records    *infile.RecordReader
	clock      logClock
	truncation truncationDetector
	// promptCount counts the lines with a prompt, receivedCount the "Received request" lines, and adapterCount the
	// requests with a LoRA adapter.
	promptCount, receivedCount, adapterCount int
	// tokenizeCount counts the calls to /tokenize, and fixedLengthCount the requests whose output length is known.
	tokenizeCount, fixedLengthCount int

	// isLimitReached is set once the request limit is reached, after which only the parameters of earlier requests are
	// read.
	isLimitReached bool
	// isFileOpen is set from the first line of a file until FinishFile.
	isFileOpen bool

	ids nameSet
	// pendingIDs maps a logged id to the request's unique id, between the line with the prompt and the line with the
	// parameters.
	pendingIDs map[string]string
	// paramsByID maps a unique request id to sampling parameters that differ from defaultSamplingParams.
	paramsByID map[string]samplingParams

	object jsonwriter.Object
}

func newVLLMLog(records *infile.RecordReader, isFormatExplicit bool) *vllmLog {
	return &vllmLog{
		records: records, isFormatExplicit: isFormatExplicit,
		ids: nameSet{}, pendingIDs: map[string]string{}, paramsByID: map[string]samplingParams{},
	}
}

// detailsMarker and legacyMarker follow a request's id, in the debug line and in the request line of vLLM before 0.11.
const detailsMarker, legacyMarker = " details: prompt: ", ": prompt: "

// prefixBytes is the number of leading bytes of a line that are searched for a request marker.
const prefixBytes = 1000

// MatchesPrefix reports whether filePrefix is the start of a vLLM log.
func (l *vllmLog) MatchesPrefix(filePrefix []byte) bool {
	if l.isFormatExplicit {
		return true
	}
	for line := range bytes.Lines(filePrefix) {
		// A CSV cell, or JSON after a title line, may quote a log line.
		unquotedPrefix := extractUnquotedPrefix(line)
		if strings.Contains(unquotedPrefix, detailsMarker) || hasVLLMPrefix(unquotedPrefix) {
			return true
		}
	}
	return false
}

// hasVLLMPrefix reports whether line has vLLM's level and time. A line without a level bypasses the slow pattern.
func hasVLLMPrefix(line string) bool {
	hasLevel := slices.ContainsFunc(logLevels, func(level string) bool { return strings.Contains(line, level) })
	return hasLevel && vllmPrefixPattern().MatchString(line)
}

// extractUnquotedPrefix returns the part of line before the first quote, which a client cannot control.
func extractUnquotedPrefix(line []byte) string {
	line = line[:min(len(line), prefixBytes)]
	if quoteOffset := bytes.IndexAny(line, `'"`); quoteOffset >= 0 {
		line = line[:quoteOffset]
	}
	return string(line)
}

// AppendRecord appends a JSON request to object if line contains a prompt.
func (l *vllmLog) AppendRecord(object, line []byte) ([]byte, error) {
	l.isFileOpen = true
	unquotedPrefix := extractUnquotedPrefix(line)
	prefix, remainder, hasMarker := strings.Cut(unquotedPrefix, "Request ")
	if id, _, hasPrompt := strings.Cut(remainder, detailsMarker); hasMarker && hasPrompt {
		return l.appendRequest(object, prefix, id, line[len(prefix)+len("Request ")+len(id)+len(detailsMarker):])
	}
	prefix, remainder, hasMarker = strings.Cut(unquotedPrefix, "Received request ")
	if !hasMarker {
		l.truncation.parseServerArguments(unquotedPrefix, line)
		return object, nil
	}
	id, _, hasPrompt := strings.Cut(remainder, legacyMarker)
	if hasPrompt && !strings.Contains(id, " ") {
		var err error
		object, err = l.appendRequest(object, prefix, id,
			line[len(unquotedPrefix)-len(remainder)+len(id)+len(legacyMarker):])
		if err != nil {
			return object, err
		}
	}
	id, _, _ = strings.Cut(remainder, ": ")
	return object, l.readParams(id, line)
}

// isTokenizeID reports whether id is from a /tokenize or /detokenize call. Earlier vLLM releases use the prefix
// "tokn-".
func isTokenizeID(id string) bool {
	return strings.HasPrefix(id, "tokenize-") || strings.HasPrefix(id, "tokn-")
}

// readParams parses the "Received request" line of loggedID.
func (l *vllmLog) readParams(loggedID string, line []byte) error {
	id, isPending := l.pendingIDs[loggedID]
	if isTokenizeID(loggedID) || l.isLimitReached && !isPending {
		return nil
	}
	l.receivedCount++
	if bytes.Contains(line, []byte("lora_request: LoRARequest(")) {
		l.adapterCount++
	}
	if !isPending {
		return nil
	}
	delete(l.pendingIDs, loggedID)
	params, err := parseSamplingParams(line)
	if err != nil || params == defaultSamplingParams {
		return err
	}
	l.paramsByID[id] = params
	if params.outputLength > 0 {
		l.fixedLengthCount++
	}
	return nil
}

// appendRequest appends a completion request to object. prefix is the text before loggedID, and line starts at the
// prompt.
func (l *vllmLog) appendRequest(object []byte, prefix, loggedID string, line []byte) ([]byte, error) {
	if l.isLimitReached {
		return append(object, "{}"...), nil // a record ends the search for parameters
	}
	if isTokenizeID(loggedID) {
		l.tokenizeCount++
		return object, nil
	}
	l.promptCount++
	text, ids, err := l.readPrompt(line)
	if err != nil {
		return object, err
	}
	date, err := l.clock.parseTime(prefix)
	if err != nil {
		return object, err
	}
	id := l.ids.makeUnique(strings.Clone(loggedID))
	l.pendingIDs[loggedID] = id
	record := &l.object
	record.AddKey(FieldID).AddString(id).AddKey(FieldTimestamp).AddString(date)
	record.AddKey(FieldReplica).AddString(parsePodName(prefix))
	if ids != nil {
		record.AddKey(fieldPrompt).AddRaw(string(ids))
	} else { // the template has written the special tokens
		record.AddKey(fieldPrompt).AddString(text).AddKey("add_special_tokens").AddRaw("false")
	}
	return append(object, record.FinishLine()...), nil
}

var errTruncatedLine = errors.New("the line ends before the end of prompt_token_ids; the log collector has truncated " +
	"or split the line, so increase the collector's line length limit")

// readPrompt parses line, which starts at the prompt. ids is a JSON list, or nil if the line has only text.
func (l *vllmLog) readPrompt(line []byte) (text string, ids []byte, err error) {
	text, line, isTerminated := cutPythonString(line)
	_, line, hasMarker := bytes.Cut(line, []byte("prompt_token_ids: "))
	endOffset := bytes.IndexByte(line, ']')
	switch {
	case !isTerminated || !hasMarker:
		return "", nil, errTruncatedLine
	case bytes.Contains(line, []byte("prompt_embeds shape: torch")):
		return "", nil, errors.New("the prompt is embeddings, which the log does not contain; remove the line")
	case bytes.HasPrefix(line, []byte("None")) && text == "":
		return "", nil, errors.New("the line has neither a prompt nor its ids; restart vLLM without --max-log-len, " +
			"or remove the line")
	case bytes.HasPrefix(line, []byte("None")):
		return text, nil, l.truncation.addLength(utf8.RuneCountInString(text), false)
	case endOffset < 0:
		return "", nil, errTruncatedLine
	}
	ids = line[:endOffset+1]
	return text, ids, l.truncation.addIDs(text, ids)
}

// parsePodName returns the pod name that kubectl logs --prefix writes at the start of a line.
func parsePodName(prefix string) string {
	_, remainder, _ := strings.Cut(prefix, "[pod/")
	name, _, _ := strings.Cut(remainder, "/")
	return name
}

// countMissingPrompts returns the number of requests that have a "Received request" line and no prompt.
func (l *vllmLog) countMissingPrompts() int { return max(l.receivedCount-l.promptCount, 0) }

// checkMissingPrompts returns an error if the log has no prompt for most requests.
func (l *vllmLog) checkMissingPrompts() error {
	if l.countMissingPrompts() <= l.promptCount {
		return nil
	}
	return &infile.Error{File: l.records.FirstFileName(),
		Problem: fmt.Sprintf("vLLM has logged %s of %s without the prompt, so "+
			"most of the traffic is missing; run it with VLLM_LOGGING_LEVEL=DEBUG, or keep only the period that has "+
			`"details" lines`,
			humanize.FormatInt(l.countMissingPrompts()), humanize.FormatCount(l.receivedCount, "request"))}
}

// FinishFile returns an error if the prompts that have been read are truncated or absent.
func (l *vllmLog) FinishFile() error {
	l.isFileOpen = false
	switch {
	case l.promptCount > 0:
		return l.truncation.checkTruncation()
	case l.receivedCount > 0:
		return errors.New("vLLM has logged " + humanize.FormatCount(l.receivedCount,
			"request") + " without the prompts; run it with VLLM_LOGGING_LEVEL=DEBUG")
	}
	return nil
}
