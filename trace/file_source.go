package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// A fileSource yields the requests of a trace's files, and validates each request individually.
type fileSource struct {
	*format.State
	options   *Options
	tokenizer *requestTokenizer
	records   *infile.RecordReader
	// checkContext, if set, is called before each record, and stops reading by returning an error.
	checkContext func() error

	format         *format.Format
	detectedFormat string
	decoder        format.Decoder
	fileNumber     int // the number of the latest file whose format was detected
	// needsEndFile is set if the decoder has not been notified of the end of file fileNumber, and hasEndedInput once
	// the decoder has been notified of the end of the last file.
	needsEndFile, hasEndedInput bool
	recordPosition              infile.Position // the position of the latest decoded record

	returnedCount, decodedCount int // the request counts of the latest record
	requestCount                int
	blockSizes                  blockSizeChecker
	byteChatTracker             chat.ContinuationTracker // links the chats that are counted in bytes
	timestamps                  timestampStats
	historyExpander             format.HistoryExpander

	// untokenizedRequests contains the decoded requests that resolveClock has buffered.
	untokenizedRequests lookahead
	isClockResolved     bool

	skippedCount    int
	firstSkippedErr error
}

func newFileSource(records *infile.RecordReader, options *Options) *fileSource {
	source := &fileSource{
		options:   options,
		records:   records,
		tokenizer: newRequestTokenizer(options),
		blockSizes: blockSizeChecker{
			optionBlockSize:  options.TraceBlockSize,
			allowsMissingIDs: options.AllowMissingIDs,
		},
	}
	formatOptions := format.Options{
		Format: options.Format, TimestampUnit: options.TimestampUnit, DateOrder: options.DateOrder,
		Additions: options.Additions, MarkerIsEnd: options.MarkerIsEnd,
		SplitByModel: options.SplitByModel, MergeModels: options.MergeModels, ForHashes: source.tokenizer.isForHashes(),
	}
	if source.tokenizer != nil {
		formatOptions.Encoder = source.tokenizer.Encoder
	}
	source.State = format.NewState(records, formatOptions)
	records.AllowDuplicates, records.DecimalSeparator = formatOptions.ForHashes, options.DecimalSeparator
	return source
}

// readRequest returns the next validated and tokenized request, or io.EOF.
func (f *fileSource) readRequest() (*format.DecodedRequest, error) {
	for {
		request, err := f.readUntokenizedRequest()
		if err != nil {
			return nil, err
		}
		err = f.completeRequest(request)
		switch {
		case err == nil:
			return request, nil
		case errors.Is(err, format.ErrExcluded):
			f.requestCount++ // the default ids of later requests must not change
		case !f.skipError(err, func() bool { return true }): // the record has already been consumed
			return nil, err
		}
	}
}

// readDecodedRequest returns the next request from the decoder, before validation, or io.EOF.
func (f *fileSource) readDecodedRequest() (*format.DecodedRequest, error) {
	for {
		if err := f.checkInterrupted(); err != nil {
			return nil, err
		}
		if f.returnedCount < f.decodedCount {
			request := f.decoder.BuildRequest(f.returnedCount)
			request.Position = f.recordPosition
			f.returnedCount++
			return request, nil
		}
		if err := f.decodeRecord(); err != nil && !f.skipError(err, f.records.Skip) {
			return nil, err
		}
	}
}

func (f *fileSource) checkInterrupted() error {
	if f.checkContext == nil {
		return nil
	}
	return f.checkContext()
}

// skipError reports whether err may be skipped and skipRecord has succeeded. A skipped err is counted and passed to
// Options.OnBadLine.
func (f *fileSource) skipError(err error, skipRecord func() bool) bool {
	contentErr, ok := errors.AsType[*Error](convertError(err))
	if !ok || !f.options.SkipBadLines || errors.As(err, new(format.FatalError)) || !skipRecord() {
		return false
	}
	f.skippedCount, f.firstSkippedErr = f.skippedCount+1, cmp.Or(f.firstSkippedErr, error(contentErr))
	if f.options.OnBadLine != nil {
		f.options.OnBadLine(contentErr)
	}
	return true
}

func (f *fileSource) decodeRecord() error {
	f.returnedCount, f.decodedCount = 0, 0
	fileNumber, err := f.records.PeekFileNumber()
	isFirstRecord := fileNumber != f.fileNumber
	isLastFile := errors.Is(err, io.EOF)
	if f.decoder != nil && (isLastFile && !f.hasEndedInput || err == nil && isFirstRecord && f.needsEndFile) {
		return f.endFile(isLastFile)
	}
	if err == nil && isFirstRecord {
		err = f.detectFileFormat()
		if err == nil {
			f.fileNumber, f.needsEndFile = fileNumber, true
		}
	}
	if err == nil {
		err = f.records.Next(f.decoder)
	}
	if err == nil {
		f.recordPosition = f.records.Position()
		f.decodedCount, err = f.decoder.Decode(f.recordPosition)
	}
	if isFirstRecord && f.records.IsHeaderLimitReached() {
		appendHeaderLimit(err)
	}
	return err
}

// endFile notifies the decoder of the end of a file. An error is fatal, regardless of Options.SkipBadLines.
func (f *fileSource) endFile(isLastFile bool) (err error) {
	f.needsEndFile, f.hasEndedInput = false, isLastFile
	f.decodedCount, err = f.decoder.EndFile(isLastFile)
	if err != nil {
		return format.FatalError{Cause: err}
	}
	return nil
}

// appendHeaderLimit appends the limits of the CSV header search to err, if err is a content error.
func appendHeaderLimit(err error) {
	if contentErr, ok := errors.AsType[*Error](convertError(err)); ok {
		contentErr.Problem += fmt.Sprintf(". If the file is CSV, no known header is within the limit of "+
			"%d lines and %d KiB from its start; remove the lines above the header",
			limits.MaxHeaderLines, limits.MaxHeaderBytes>>10)
	}
}

// detectFileFormat detects the format of a file from the first record. Every file is checked, since the decoder of one
// format may accept the records of another.
func (f *fileSource) detectFileFormat() error {
	var firstRecord format.Sample
	if err := f.records.Peek(&firstRecord); err != nil {
		return err
	}
	position := f.records.Position()
	firstRecord.IsFromLog = f.records.IsLogRecord()
	detectedFormat, err := firstRecord.DetectFormat()
	explicitFormat := format.FindByName(f.options.Format)
	switch {
	case firstRecord.HasValuePrefix("schema", `"kvlens/`) && firstRecord.HasFields("kind"):
		return format.FatalError{Cause: position.Errorf("", "this is a kvlens report, not a trace; "+
			"display it with kvlens render, or move it out of the directory of traces")}
	case f.format != nil && explicitFormat == nil && detectedFormat != nil &&
		!f.format.IsCompatibleWith(detectedFormat):
		return format.FatalError{Cause: position.Errorf("", "this file's format is %s, "+
			"but the trace's first format is %s; read the files separately, or convert each to the native format "+
			"with kvlens trace convert", detectedFormat.Name,
			f.format.Name)}
	case explicitFormat == &format.VLLMLog && detectedFormat != explicitFormat:
		return format.FatalError{
			Cause: position.Errorf("",
				"the file is JSON, but vllm-log is vLLM's text log; remove --trace-format, or extract the log text"),
		}
	case f.format != nil:
		return nil
	case detectedFormat != nil:
		f.detectedFormat = detectedFormat.Name
	case explicitFormat == nil:
		return position.Errorf("", "%v", err)
	}
	f.format = cmp.Or(explicitFormat, detectedFormat)
	f.decoder = f.format.NewDecoder(f.State)
	f.blockSizes.formatBlockSize = f.format.DefaultBlockSize
	f.blockSizes.blockSizeField = f.format.BlockSizeField
	return nil
}

// completeRequest assigns a default id to request, tokenizes request, and runs the checks that are common to all
// formats.
func (f *fileSource) completeRequest(request *format.DecodedRequest) error {
	if !request.HasID {
		request.ID = strconv.Itoa(f.requestCount)
	}
	if request.CallInfo.IsLogged {
		if err := f.Calls.AdmitRequest(request, f.options.MergeModels); err != nil {
			return err
		}
	}
	if err := f.tokenizer.tokenizeRequest(request); err != nil {
		return err
	}
	if totalTokens := request.InputLength + max(request.OutputLength, 1); totalTokens > limits.MaxRequestTokens {
		return format.NewTooLongError(request.Position, totalTokens)
	}
	if err := f.blockSizes.checkRequest(request); err != nil {
		return err
	}
	if request.CallInfo.IsLogged {
		f.Calls.RecordRequest(request)
	}
	if len(request.Dialogue) > 0 && request.SessionID == "" && request.Continues == "" {
		request.Continues = f.byteChatTracker.AddByteChat(request.Dialogue, request.ID, request.FormatCacheScope())
	}
	f.timestamps.addRequest(request)
	f.requestCount++
	return nil
}

// newEmptyTraceError returns an error that describes why the trace has no request.
func (f *fileSource) newEmptyTraceError() error {
	if f.firstSkippedErr == nil && f.tokenizer.isUsed() && len(f.tokenizer.excludedIDs) > 0 {
		problem := "the trace has no valid request, since vLLM would reject every request; check the log, " +
			"the model and its template"
		return allRejectedError{&Error{File: f.records.FirstFileName(), Problem: problem}}
	}
	problem := "the trace is empty; " + format.DetectionHint
	if f.records.IsLogRecord() && f.format == nil {
		problem = "vLLM has logged no request; run it with --enable-log-requests and VLLM_LOGGING_LEVEL=DEBUG"
	} else if f.format != nil {
		problem = "the trace is empty: its " + f.format.Name + " records contain no request"
		for _, warning := range f.listWarnings() {
			problem += "; " + warning.Message
		}
	}
	return cmp.Or[error](f.firstSkippedErr, &Error{File: f.records.FirstFileName(), Problem: problem})
}

// An allRejectedError is returned for a trace that is empty only because vLLM would reject every request.
type allRejectedError struct{ error }

func (e allRejectedError) Unwrap() error { return e.error }

// listWarnings returns the warnings about the content of the files.
func (f *fileSource) listWarnings() (warnings warningList) {
	message := "skipped " + humanize.FormatCount(f.skippedCount, "invalid line") + ", which no metric includes"
	switch {
	case f.skippedCount > f.requestCount:
		warnings.Add("skipped_lines",
			"%s. Most lines are invalid; if the trace format is not %s, specify the correct format with --trace-format",
			message, f.format.Name)
	case f.skippedCount > 0:
		warnings.Add("skipped_lines", "%s", message)
	}
	f.blockSizes.addWarnings(&warnings)
	f.addUnusedOptionWarnings(&warnings)
	f.tokenizer.addWarnings(&warnings)
	f.Calls.AddWarnings(&warnings, f.options.MergeModels, f.tokenizer.isForHashes())
	if f.decoder != nil {
		f.decoder.AddWarnings(&warnings)
	}
	return warnings
}

func (f *fileSource) readsAdditions() bool {
	return f.options.Additions && f.format.Family == format.NameNative
}

// hasModels reports whether [Options.SplitByModel] and [Options.MergeModels] apply to the trace.
func (f *fileSource) hasModels() bool {
	return f.format == &format.Weka || f.format.IsRequestLog || f.Calls.HasModelNames()
}

// splitsByModel resolves the default of SplitByModel and MergeModels, which depends on the format.
func (f *fileSource) splitsByModel() bool {
	return !f.options.MergeModels && (f.options.SplitByModel || f.hasModels() && f.format != &format.Weka)
}
