package format

import (
	"cmp"
	"hash/fnv"
	"slices"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A HistoryExpander converts rows that only append to their session's history, as AIPerf's rows do, to complete
// prompts.
type HistoryExpander struct {
	// ExpandedCount and LiteralCount count sessions of two or more rows: the sessions that were expanded, and the
	// sessions that were skipped because of text or token ids.
	ExpandedCount, LiteralCount int
}

// ExpandSessions expands each session of requests that has two or more rows, and no text or token ids.
func (e *HistoryExpander) ExpandSessions(requests *Buffer, blockSize int) error {
	var sessions [][]*BufferedRequest
	indexBySessionID := map[string]int{}
	for request := range requests.All() {
		if _, ok := indexBySessionID[request.sessionID]; !ok {
			indexBySessionID[request.sessionID], sessions = len(sessions), append(sessions, nil)
		}
		sessions[indexBySessionID[request.sessionID]] = append(sessions[indexBySessionID[request.sessionID]], request)
	}
	isLiteral := func(request *BufferedRequest) bool {
		return len(requests.IDLists.AppendList[int64](request.promptTokenIDs, nil)) > 0
	}
	for _, rows := range sessions {
		switch {
		case len(rows) < 2 || rows[0].sessionID == "":
		case slices.ContainsFunc(rows, isLiteral):
			e.LiteralCount++
		default:
			e.ExpandedCount++
			if err := expandSession(requests, rows, blockSize); err != nil {
				return err
			}
		}
	}
	return nil
}

// expandSession prepends the session's previous prompt and reply to each of rows. The complete blocks of the first row
// keep their hash ids, and all later blocks get ids that are unique to the session.
func expandSession(requests *Buffer, rows []*BufferedRequest, blockSize int) error {
	if !slices.ContainsFunc(rows, func(request *BufferedRequest) bool { return !request.hasTimestamp }) {
		slices.SortStableFunc(rows, func(left, right *BufferedRequest) int {
			return cmp.Compare(left.TimestampMicros, right.TimestampMicros)
		})
	}
	firstRow := rows[0]
	hashIDs := requests.IDLists.AppendList[uint64](firstRow.hashIDs, nil)
	hashIDs = hashIDs[:min(len(hashIDs), int(firstRow.inputLength-firstRow.privateTokens)/blockSize)]
	baseID, historyTokens := deriveBaseID(firstRow.sessionID), 0
	for _, request := range rows {
		promptTokens := historyTokens + int(request.inputLength)
		historyTokens = promptTokens + int(request.outputLength)
		if totalTokens := promptTokens + max(int(request.outputLength), 1); totalTokens > limits.MaxRequestTokens {
			return request.Position.Errorf(FieldInputLength, "plus the session's history (--additions) and the output "+
				"is %s tokens, which exceeds the limit of %s tokens per request; split the session",
				humanize.FormatInt(totalTokens), humanize.FormatInt(limits.MaxRequestTokens))
		}
		for len(hashIDs)*blockSize < promptTokens {
			hashIDs = append(hashIDs, baseID+uint64(len(hashIDs)))
		}
		request.inputLength, request.privateTokens, request.BlockSize = int32(promptTokens), 0, int32(blockSize)
		request.hashIDs = requests.IDLists.PutList(prefix.Scope{}, hashIDs)
	}
	return nil
}

// deriveBaseID returns a number from 2^51 to 2^52, so that the following ids are exact in a float64. The number depends
// only on sessionID, and not on the order of the records.
func deriveBaseID(sessionID string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(sessionID)) // a hash write cannot fail
	return 1<<51 | hash.Sum64()&(1<<51-1)
}
