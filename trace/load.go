package trace

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// literalBlockSize is vLLM's default block size, which is used for a trace of token ids.
const literalBlockSize = 16

// Load reads an entire trace, and closes reader. In addition to the errors of reader, it returns an error for an empty
// trace, a duplicate id, a missing timestamp, a dependency on an unknown request, and a dependency cycle.
func Load(ctx context.Context, reader *Reader) (*Trace, error) {
	defer func() { _ = reader.Close() }() // Close cannot fail
	traceLoader, traceWorkload, err := loadTrace(ctx, reader)
	if err != nil {
		return nil, convertError(err)
	}
	if tokenizer := reader.files.tokenizer; tokenizer.isUsed() && tokenizer.hasFrozenClock &&
		len(traceWorkload.Requests) > 1 {
		return nil, &Error{
			File: reader.files.records.FirstFileName(), Field: format.FieldTimestamp,
			Problem: "is missing, and the chat template prints the time of day, so prefix sharing depends on the " +
				"arrival time; add a timestamp to each request",
		}
	}
	if reader.options.StableHistory && !traceWorkload.StabilizeHistories() {
		traceLoader.addWarning(format.CodeNoEffect, "--stable-history has no effect, since no session rewrites "+
			"its history")
	}
	traceMetadata := metadata{Summary: traceLoader.summary}
	if len(traceLoader.chatRequests) > 0 {
		traceMetadata.ChatRequests, traceMetadata.Encoder = traceLoader.chatRequests, reader.files.tokenizer.Encoder
	}
	return workload.Wrap[Trace](traceWorkload, traceMetadata), nil
}

func loadTrace(ctx context.Context, reader *Reader) (*loader, *workload.Workload, error) {
	copyCount := reader.options.Copies
	traceLoader, err := readAllRequests(ctx, reader, copyCount > 1)
	if err == nil && copyCount > 1 {
		traceLoader, err = traceLoader.loadCopies(ctx, copyCount)
	}
	if err != nil {
		return nil, nil, err
	}
	traceLoader.spreadArrivals(reader.files.timestamps.resolutionMicros)
	return traceLoader, traceLoader.buildWorkload(reader.options.ReuseOutput), nil
}

// A loader builds a trace one request at a time.
type loader struct {
	requests           []workload.Request
	timings            []timing       // parallel to requests
	retainedRequests   *format.Buffer // complete copies of the requests, or nil if not needed
	chatRequests       map[int32]*chat.Request
	requestIDs         idIndex
	lastIndexBySession map[string]int32
	replicaNames       []string
	prefixes           prefix.Builder
	digest             *digester
	omittedCounts      omittedCachedTokens
	summary            Summary
	// hasImplicitDependency is set if a request depends on the previous record of its session.
	hasImplicitDependency bool
	spreadMicros          int64 // the resolution over which spreadArrivals has moved requests, or 0
	requestCounts
}

// requestCounts counts the kinds of request that warnings and defaults depend on.
type requestCounts struct {
	timestampCount                                int
	earliestMicros                                int64
	lengthsOnlyCount, tokenIDsCount, hashIDsCount int
	textCount, zeroOutputCount                    int
}

func newLoader() *loader {
	return &loader{
		chatRequests: map[int32]*chat.Request{}, lastIndexBySession: map[string]int32{}, digest: newDigester(),
	}
}

// readAllRequests loads and links the requests of reader. If retainsRequests is set, the loader keeps complete copies.
func readAllRequests(ctx context.Context, reader *Reader, retainsRequests bool) (*loader, error) {
	traceLoader := newLoader()
	reader.files.checkContext = ctx.Err
	if retainsRequests {
		traceLoader.retainedRequests = new(format.Buffer)
	}
	for {
		request, err := reader.readRequest()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if _, isSessionStarted := traceLoader.lastIndexBySession[request.SessionID]; !isSessionStarted {
			reader.files.tokenizer.restoreSessionStart(request)
		}
		if err := traceLoader.addRequest(request); err != nil && !reader.skipLastRequest(err) {
			return nil, err
		}
	}
	if len(traceLoader.requests) == 0 {
		return nil, reader.files.newEmptyTraceError()
	}
	traceLoader.fillSummary(reader.files) // the dependency check may read beyond Options.Limit
	if err := traceLoader.checkUnknownDependencies(reader); err != nil {
		return nil, err
	}
	if err := traceLoader.linkRequests(); err != nil {
		return nil, err
	}
	traceLoader.relinkChats(&reader.files.byteChatTracker)
	if reader.files.tokenizer.isUsed() {
		traceLoader.relinkChats(&reader.files.tokenizer.tracker)
	}
	return traceLoader, nil
}

func (l *loader) fillSummary(files *fileSource) {
	summary := &l.summary
	summary.Format = files.format.Name
	summary.DetectedFormat = files.detectedFormat
	summary.SkippedLines = files.skippedCount
	summary.SplitByModel = files.splitsByModel()
	summary.LengthsOnly = l.lengthsOnlyCount > 0 && l.tokenIDsCount+l.hashIDsCount == 0
	summary.Unit = format.UnitTokens
	if l.textCount > 0 {
		summary.Unit = format.UnitBytes
	}
	if tokenizer := files.tokenizer; tokenizer.isUsed() {
		summary.Tokenized = true
		summary.RejectedRequests = tokenizer.rejectedRequests.Count
		summary.MediaParts = tokenizer.mediaPartCount
	}
	summary.TraceBlockSizeInferred = files.blockSizes.inferredBlockSize != 0
	summary.TimestampsMayBeSeconds = files.timestampsMayBeSeconds()
	summary.TraceBlockSize, summary.Warnings = files.blockSizes.blockSize(), l.listWarnings(files)
}

// loadCopies returns a new loader that contains copyCount copies of the trace.
func (l *loader) loadCopies(ctx context.Context, copyCount int) (*loader, error) {
	copiesLoader := newLoader()
	copiesLoader.summary = l.summary
	copiesLoader.summary.PromptTokens = 0
	copiesLoader.summary.OutputTokens = 0
	copiesLoader.summary.WithReplica = 0
	copiesLoader.summary.ReportedCachedTokens = nil
	if err := l.yieldCopies(ctx, copyCount, copiesLoader.addRequest); err != nil {
		return nil, err
	}
	copiesLoader.summary.Warnings = l.summary.Warnings
	return copiesLoader, copiesLoader.linkRequests()
}

// buildWorkload completes the summary and the prefix index. It must be called after linkRequests.
func (l *loader) buildWorkload(reuseOutput bool) *workload.Workload {
	summary := &l.summary
	summary.Requests, summary.Digest = len(l.requests), l.digest.computeDigest()
	traceWorkload := &workload.Workload{
		Requests:     l.requests,
		BlockSize:    summary.TraceBlockSize,
		ReplicaNames: l.replicaNames,
	}
	switch {
	case l.hashIDsCount > 0:
	case l.textCount > 0:
		traceWorkload.BlockSize = workload.TextBlockSize
	default:
		traceWorkload.BlockSize = literalBlockSize
	}
	if !l.hasSortedSessions() {
		traceWorkload.AssignTurnIndexes()
	}
	isReused := l.reuseOutputs(traceWorkload, reuseOutput)
	if reuseOutput && !isReused {
		l.addWarning(format.CodeNoEffect, "--reuse-output has no effect: it requires sessions with a session id, "+
			"whose hash ids grow from turn to turn")
	}
	traceWorkload.Prefixes = l.prefixes.BuildRankedIndex(
		func(requestIndex int) int32 { return l.requests[requestIndex].Rank },
	)
	return traceWorkload
}

func (l *loader) addRequest(decodedRequest *format.DecodedRequest) error {
	record, requestIndex := &decodedRequest.Request, int32(len(l.requests))
	if firstIndex, ok := l.requestIDs.findIndex(record.ID); ok {
		firstPosition := l.timings[firstIndex].position
		return decodedRequest.Position.Errorf(format.FieldID,
			"duplicate %s, first used on line %d of %s; specify a unique id for each request",
			humanize.QuoteInput(record.ID), firstPosition.Line, firstPosition.File)
	}
	request := workload.Request{
		ID: record.ID, SessionID: record.SessionID, Priority: record.Priority,
		PreviousIndex: -1, ParentIndex: -1, ReportedCachedTokens: -1, Rank: requestIndex,
		PromptTokens: int32(record.InputLength), OutputTokens: int32(max(record.OutputLength, 1)),
		HasZeroOutput: record.OutputLength == 0,
		SystemTokens:  int32(record.SystemTokens), IsText: record.Bytes && len(record.PromptTokenIDs) > 0,
		RecordedMicros: record.TimestampMicros, TimestampOrDelayMicros: record.DelayMicros,
		ReuseOutput: record.ReuseOutput, IsLaterChoice: record.LaterChoice && requestIndex > 0,
	}
	if previousIndex, ok := l.lastIndexBySession[record.SessionID]; ok {
		request.PreviousIndex, request.TurnIndex = previousIndex, l.requests[previousIndex].TurnIndex+1
	} else if l.timestampCount > 0 && !record.HasTimestamp && len(record.After) == 0 {
		return newMissingTimestampError(decodedRequest.Position)
	}
	l.resolveOmittedCachedTokens(decodedRequest)
	if record.HasCachedTokens {
		request.ReportedCachedTokens = int32(record.CachedTokens)
	}
	request.ReplicaOrdinal = l.internReplica(record.Replica)
	l.requestIDs.addID(record.ID, requestIndex)
	if record.SessionID != "" {
		l.lastIndexBySession[record.SessionID] = requestIndex
	}
	l.internTokens(record, &request)
	if decodedRequest.ChatRequest != nil {
		l.chatRequests[requestIndex] = decodedRequest.ChatRequest
	}

	if len(l.requests) == cap(l.requests) {
		// append would grow a long slice by only a quarter, and so copy many more bytes in total.
		l.requests, l.timings = slices.Grow(l.requests, len(l.requests)), slices.Grow(l.timings, len(l.timings))
	}
	l.requests = append(l.requests, request)
	l.timings = append(l.timings, newTiming(decodedRequest))
	if l.retainedRequests != nil {
		l.retainedRequests.AddRequest(decodedRequest)
	}
	l.digest.addRequest(record, l.omittedCounts.digest)
	l.countRequest(record)
	return nil
}

// internReplica returns the 1-based index of name, or 0 if name is empty. It returns 0 for a new name once the count
// of names exceeds limits.MaxReplicas.
func (l *loader) internReplica(name string) int16 {
	i := slices.Index(l.replicaNames, name)
	if i < 0 && name != "" && len(l.replicaNames) <= limits.MaxReplicas {
		i, l.replicaNames = len(l.replicaNames), append(l.replicaNames, name)
	}
	return int16(i + 1)
}

func (l *loader) countRequest(request *format.Request) {
	summary := &l.summary
	summary.PromptTokens += int64(request.InputLength)
	summary.OutputTokens += int64(request.OutputLength)
	if request.OutputLength == 0 {
		l.zeroOutputCount++
	}
	if request.Replica != "" {
		summary.WithReplica++
	}
	if request.Bytes {
		l.textCount++
	}
	if request.HasCachedTokens {
		if summary.ReportedCachedTokens == nil {
			summary.ReportedCachedTokens = new(int64)
		}
		*summary.ReportedCachedTokens += int64(request.CachedTokens)
	}
	if request.HasTimestamp {
		l.timestampCount++
		if l.timestampCount == 1 {
			l.earliestMicros = request.TimestampMicros
		}
		l.earliestMicros = min(l.earliestMicros, request.TimestampMicros)
	}
}
