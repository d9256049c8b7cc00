package chat

import (
	"slices"
	"time"
)

// A systemPrefixKey contains all the inputs of a chat's system prefix, if the chat has at most one system message.
type systemPrefixKey struct {
	system *message
	tools  *toolList
	options
	now time.Time
}

// maxCachedPrefixes exceeds the expected number of applications that share a server.
const maxCachedPrefixes = 256

// sentinelText is a private-use character, so it differs from the first character of any real user message.
const sentinelText = "\U0010FFFD"

// encodeSystemPrefix returns token ids that equal the prompt of request up to the end of the tools and system messages,
// and then diverge.
func (e *Encoder) encodeSystemPrefix(request *Request, readsClock bool) []int64 {
	if !request.isChat {
		// Encode has already tokenized request.text without error.
		e.scratchIDs, _ = e.textEncoder.AppendTokenIDs(e.scratchIDs[:0],
			request.text[:MeasureSystemText([]byte(request.text))])
		return e.scratchIDs
	}
	instructionCount := 0
	for instructionCount < len(request.messages) && request.messages[instructionCount].isInstruction() {
		instructionCount++
	}
	key := systemPrefixKey{tools: request.tools, options: request.options}
	if instructionCount == 0 && request.tools == nil {
		return nil
	} else if instructionCount > 0 {
		key.system = request.messages[0]
	}
	if readsClock {
		key.now = request.now
	}
	if ids, ok := e.systemPrefixes[key]; ok && instructionCount <= 1 {
		return ids
	}
	prefixRequest := *request
	prefixRequest.messages = append(slices.Clip(request.messages[:instructionCount]),
		newTextMessage(userRole, sentinelText))
	prefixRequest.continuesFinalMessage = false
	// If the template rejects prefixRequest, ids is nil and the prefix length is unknown.
	ids, _ := e.appendPromptIDs(nil, &prefixRequest, nil)
	if instructionCount <= 1 && !e.setup.disablesCaches {
		if e.systemPrefixes == nil || len(e.systemPrefixes) == maxCachedPrefixes {
			e.systemPrefixes = map[systemPrefixKey][]int64{}
		}
		e.systemPrefixes[key] = ids
	}
	return ids
}
