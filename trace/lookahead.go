package trace

import (
	"errors"
	"io"
	"strconv"

	"github.com/kvlens/kvlens/trace/internal/format"
)

// A lookahead is a queue of requests that later records can still change. The reader queues requests before
// tokenization if a template's clock depends on later timestamps, and after tokenization if timestamps, the block size
// or the links between requests depend on later records.
type lookahead struct {
	format.Buffer
	readIndex int
}

func (l *lookahead) hasRequests() bool { return l.readIndex < l.Len() }

// fillBuffer adds request, and then the results of readRequest until io.EOF or until isComplete returns true.
func (l *lookahead) fillBuffer(
	request *format.DecodedRequest, readRequest func() (*format.DecodedRequest, error), isComplete func() bool,
) (err error) {
	for ; err == nil; request, err = readRequest() {
		l.AddRequest(request)
		if isComplete() {
			return nil
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// popRequest removes and returns the oldest request, which is valid until the next call.
func (l *lookahead) popRequest() *format.DecodedRequest {
	request := l.LoadRequest(l.readIndex)
	l.ReleaseRequest(l.readIndex)
	l.readIndex++
	return request
}

// needsEntireTrace reports whether the buffered requests must be resolved together with all the remaining requests.
func (f *fileSource) needsEntireTrace() bool {
	return f.format.Link != nil || f.readsAdditions() || f.TimeParser.IsUnresolved()
}

// needsLookahead reports whether unread records can still change the requests that have been read.
func (f *fileSource) needsLookahead() bool {
	if f.tokenizer.isForHashes() { // block hashes depend on neither timestamps nor hash ids
		return f.format.Link != nil
	}
	return f.needsEntireTrace() || f.blockSizes.isUnresolved()
}

// bufferRequests buffers requests, starting with firstRequest, until no later record can change a buffered request. It
// decodes no request beyond Options.Limit, so that no count or warning includes such a request.
func (r *Reader) bufferRequests(firstRequest *format.DecodedRequest) error {
	r.buffer, r.skippedBufferedCount = lookahead{}, 0
	files, isAtLimit := r.files, false
	err := r.buffer.fillBuffer(firstRequest, files.readRequest, func() bool {
		if !files.needsLookahead() {
			return true
		}
		isAtLimit = r.options.isLimitReached(r.requestCount + r.buffer.Len())
		return isAtLimit
	})
	if isAtLimit {
		// A second buffer would be resolved separately, with a different time origin.
		r.isExhausted = files.needsEntireTrace()
		err = files.scanRemainingDates()
	}
	if err != nil {
		return err
	}
	return files.resolveRequests(&r.buffer.Buffer)
}

// resolveRequests applies to requests the changes that depended on later records.
func (f *fileSource) resolveRequests(requests *format.Buffer) error {
	if f.format.Link != nil {
		if err := f.decoder.EndTrace(requests); err != nil {
			return err
		}
	}
	if !f.tokenizer.isForHashes() {
		if err := f.TimeParser.ResolveTimes(requests, f.timestamps.histogram.addTimestamp); err != nil {
			return err
		}
	}
	f.blockSizes.inferBlockSize(requests)
	if f.readsAdditions() {
		return f.historyExpander.ExpandSessions(requests, f.blockSizes.blockSize())
	}
	if f.format.Link != nil {
		return f.format.Link(requests)
	}
	return nil
}

// popBufferedRequest returns the next buffered request. A default id does not count the preceding skipped lines,
// as if the request had not been buffered, unless the format has linked the requests by id.
func (r *Reader) popBufferedRequest() *format.DecodedRequest {
	request := r.buffer.popRequest()
	if r.skippedBufferedCount > 0 && !request.HasID && r.files.format.Link == nil {
		requestIndex, _ := strconv.Atoi(request.ID) // a default id is a formatted integer
		request.ID = strconv.Itoa(requestIndex - r.skippedBufferedCount)
	}
	return request
}

// scanRemainingDates scans the records beyond the request limit, without decoding requests, until
// TimeParser.IsUnresolved returns false.
func (f *fileSource) scanRemainingDates() error {
	for f.TimeParser.IsUnresolved() {
		if err := f.checkInterrupted(); err != nil {
			return err
		}
		if f.records.Next(f.decoder) != nil && !f.records.Skip() {
			break
		}
	}
	return nil
}
