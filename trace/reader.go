package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// Options configure a [Reader]. The zero value detects every setting from the content.
type Options struct {
	// Format is one of [Formats], or empty to detect the format.
	Format string
	// TraceBlockSize is the number of tokens that one hash id represents. The value must equal a native
	// trace_block_size, and is ignored for formats that always specify the block size. If neither is set, the block
	// size is the format's default or, if requests have too many ids for the default, the power of two that fits every
	// request.
	TraceBlockSize int
	// AllowMissingIDs accepts a prompt with too few hash ids, and treats the remaining tokens as private.
	AllowMissingIDs bool
	// Additions treats the later rows of a Mooncake or native session as additions to the history, as AIPerf does.
	Additions bool
	// TimestampUnit is "s", "ms", "us" or "ns". If TimestampUnit is empty, numeric timestamps have their format's unit.
	TimestampUnit string
	// DateOrder is "dmy", "mdy" or "ymd". DecimalSeparator, for CSV, is "point" or "comma". If either is empty and
	// cannot be inferred from the trace, an ambiguous date or number is an error.
	DateOrder, DecimalSeparator string
	// MarkerIsEnd treats the time of a Weka sub-agent's marker as the sub-agent's end time, not its start time.
	MarkerIsEnd bool
	// SplitByModel separates the hash ids of the models in a Weka trace. The models of a request log are separated by
	// default.
	SplitByModel bool
	// MergeModels treats all model names of a trace as one model. It overrides SplitByModel.
	MergeModels bool
	// SkipBadLines skips the lines that cannot be read. OnBadLine, if set, is called with the error for each line.
	SkipBadLines bool
	OnBadLine    func(*Error)
	// Limit, if positive, is the maximum number of requests to read. [Load] drops dependencies on later requests.
	Limit int

	// Copies, if above 1, makes [Load] and [Convert] replicate the trace. The copies are shifted in time, and share
	// the prefixes that the trace's sessions share with each other.
	Copies int
	// ReuseOutput makes [Load] assume that a reply equals the tokens at the same positions in the next turn's hash
	// ids, which results in an upper bound on hits.
	ReuseOutput bool
	// StableHistory makes [Load] assume that no request changes the earlier content of its session, which shows the
	// gain from eliminating such changes.
	StableHistory bool

	// Tokenizer, if set, converts text to a model's tokens. If Tokenizer is nil, each byte is a token. With a
	// tokenizer, requests that vLLM would reject are excluded, and OnRejected, if set, is called with the reason.
	Tokenizer  *Tokenizer
	OnRejected func(*Error)

	// OnProgress, if set, is called with the number of bytes read from all the files and their total size, which is -1
	// if unknown.
	OnProgress func(readBytes, totalBytes int64)
}

// A Reader streams the requests of one trace. For a format whose requests depend on later requests, the Reader buffers
// the entire trace before returning the first request.
type Reader struct {
	options Options
	files   *fileSource
	buffer  lookahead
	// skippedBufferedCount counts the calls of skipLastRequest since buffer was filled.
	skippedBufferedCount int
	requestCount         int
	err                  error
	// isExhausted is set if no request follows the requests in buffer. isFinished is set by finishReading.
	isExhausted, isFinished bool
}

// Open returns a reader that reads paths, in order, as one trace. A path is a file, a directory, or "-" for standard
// input. Compression and format are detected from the content.
func Open(paths []string, options Options) (*Reader, error) {
	if len(paths) == 0 {
		return nil, errors.New("no trace path is specified")
	}
	records, err := infile.Open(paths, options.OnProgress)
	if err != nil {
		return nil, convertError(err)
	}
	reader := newReader(records, options)
	return reader, reader.err
}

// NewReader returns a reader of the stream input. Errors use name as the file name.
func NewReader(input io.Reader, name string, options Options) *Reader {
	return newReader(infile.OpenStream(input, name, options.OnProgress), options)
}

func newReader(records *infile.RecordReader, options Options) *Reader {
	reader := &Reader{options: options}
	reader.files = newFileSource(records, &reader.options)
	reader.err = options.validateChoices()
	if options.TraceBlockSize < 0 || options.TraceBlockSize > limits.MaxRequestTokens {
		reader.err = fmt.Errorf("the trace block size is %d; it must be from 1 to %s", options.TraceBlockSize,
			humanize.FormatInt(limits.MaxRequestTokens))
	}
	return reader
}

// Next returns the next request, or io.EOF after the last request. The request and its slices belong to the reader,
// and are overwritten by the next call. Invalid content results in an [*Error]. Any error ends reading.
func (r *Reader) Next() (*Request, error) {
	request, err := r.readRequest()
	if err != nil {
		return nil, convertError(err)
	}
	return (*Request)(&request.Request), nil
}

func (r *Reader) readRequest() (request *format.DecodedRequest, err error) {
	if r.options.isLimitReached(r.requestCount) {
		return nil, r.finishReading()
	}
	if r.err == nil {
		request, r.err = r.readResolvedRequest()
	}
	if errors.Is(r.err, io.EOF) {
		r.err = r.finishReading()
	}
	if r.err != nil {
		r.files.records.Close()
		return nil, r.err
	}
	r.requestCount++
	return request, nil
}

// Warnings returns the warnings about the content that has been read so far. The [Summary] of a loaded trace contains
// these warnings and others.
func (r *Reader) Warnings() []Warning { return r.files.listWarnings() }

// Close releases the file being read. It does not close a caller's stream.
func (r *Reader) Close() error {
	r.files.records.Close()
	r.buffer = lookahead{}
	if r.err == nil {
		r.err = errors.New("the trace reader is closed")
	}
	return nil
}

func (r *Reader) readResolvedRequest() (*format.DecodedRequest, error) {
	if !r.buffer.hasRequests() {
		if r.isExhausted {
			return nil, io.EOF
		}
		request, err := r.files.readRequest()
		if err != nil || !r.files.needsLookahead() {
			return request, err
		}
		if err := r.bufferRequests(request); err != nil {
			return nil, err
		}
	}
	return r.popBufferedRequest(), nil
}

// skipLastRequest discards the last returned request because of err, and reports whether SkipBadLines allows that.
func (r *Reader) skipLastRequest(err error) bool {
	return r.files.skipError(err, func() bool {
		r.requestCount--
		r.files.requestCount--
		r.skippedBufferedCount++
		return true
	})
}

// finishReading runs the checks that need the complete trace, once. It returns io.EOF if the checks pass.
func (r *Reader) finishReading() error {
	if r.isFinished {
		return io.EOF
	}
	// Load may read beyond Options.Limit to check dependencies, and errors in those records must not be reported.
	r.isFinished, r.options.OnBadLine = true, nil
	if tokenizer := r.files.tokenizer; tokenizer != nil {
		tokenizer.onRejected = nil
	}
	// resolveRequests has called EndTrace for a format with a Link function.
	if files := r.files; files.format != nil && files.format.Link == nil {
		if err := files.decoder.EndTrace(new(format.Buffer)); err != nil {
			return err
		}
	}
	if r.files.tokenizer.isForHashes() {
		return io.EOF
	}
	return cmp.Or(r.files.CheckLog(), r.files.checkTimestamps(), r.files.blockSizes.checkSurplusIDs(), io.EOF)
}
