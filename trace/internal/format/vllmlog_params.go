package format

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"sync"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// samplingParams are the logged SamplingParams that affect a replay.
type samplingParams struct {
	choiceCount int
	// outputLength is max_tokens if ignore_eos is set, and otherwise 0.
	outputLength int
}

var defaultSamplingParams = samplingParams{choiceCount: 1}

var samplingParamPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(n|max_tokens|ignore_eos)=(\d+|True)$`)
})

// parseSamplingParams parses a "Received request" line.
func parseSamplingParams(line []byte) (samplingParams, error) {
	params, ignoresEOS := defaultSamplingParams, false
	_, arguments, _ := bytes.Cut(removePythonStrings(line), []byte("SamplingParams("))
	arguments, _, _ = bytes.Cut(arguments, []byte("prompt_token_ids: "))
	isSeparator := func(char rune) bool { return char == ',' || char == ' ' || char == ')' }
	for argument := range bytes.FieldsFuncSeq(arguments, isSeparator) {
		match := samplingParamPattern().FindSubmatch(argument)
		if match == nil {
			continue
		}
		value, _ := strconv.Atoi(string(match[2])) // an overflow returns MaxInt, which exceeds the limits
		switch string(match[1]) {
		case "n":
			params.choiceCount = value
		case "max_tokens":
			params.outputLength = value
		default:
			ignoresEOS = string(match[2]) == "True"
		}
	}
	if !ignoresEOS {
		params.outputLength = 0
	}
	if params.choiceCount < 1 || params.choiceCount > limits.MaxChoices {
		return params, fmt.Errorf("n is %d, but must be from 1 to %s; remove the line",
			params.choiceCount, humanize.FormatInt(limits.MaxChoices))
	}
	return params, nil
}

// removePythonStrings deletes the string literals of a line, whose content a client controls.
func removePythonStrings(line []byte) (code []byte) {
	for {
		quoteOffset := bytes.IndexAny(line, `'"`)
		if quoteOffset < 0 {
			return append(code, line...)
		}
		code = append(code, line[:quoteOffset]...)
		_, line, _ = cutPythonString(line[quoteOffset:]) // an unterminated literal ends the line
	}
}

// readTrailingParams reads up to the next prompt, so that the last request within the limit has sampling parameters.
func (l *vllmLog) readTrailingParams() {
	l.isLimitReached = true
	_, _ = l.records.PeekFileNumber() // errors beyond the request limit are ignored
}

// EndTrace applies the sampling parameters, which vLLM logs on a later line than the prompt.
func (d vllmLogDecoder) EndTrace(requests *Buffer) error {
	// The request limit stops reading before the end of the file, where the log is otherwise checked.
	if d.log.isFileOpen {
		if err := d.log.FinishFile(); err != nil {
			return infile.Position{File: d.log.records.Position().File}.Errorf("", "%v", err)
		}
	}
	d.log.readTrailingParams()
	if len(d.log.paramsByID) == 0 {
		return nil
	}
	var expandedRequests Buffer
	for i := range requests.Len() {
		request := requests.LoadRequest(i)
		callID := request.ID
		params, ok := d.log.paramsByID[callID]
		if !ok {
			params = defaultSamplingParams
		}
		if params.outputLength > limits.MaxRequestTokens-request.InputLength {
			totalTokens := request.InputLength + min(params.outputLength, math.MaxInt-request.InputLength)
			return NewTooLongError(request.Position, totalTokens)
		}
		request.OutputLength = params.outputLength
		for choiceIndex := range params.choiceCount {
			if params.choiceCount > 1 {
				request.ID, request.LaterChoice = formatIndexedID(callID, choiceIndex), choiceIndex > 0
			}
			expandedRequests.AddRequest(request)
		}
	}
	*requests = expandedRequests
	return nil
}
