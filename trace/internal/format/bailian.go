package format

import (
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

const bailianID, bailianParent = "chat_id", "parent_chat_id"

var bailianFormat = Format{
	Name:        "bailian",
	Matches:     func(sample *Sample) bool { return sample.HasFields(bailianID, FieldHashIDs) },
	requirement: "chat_id and hash_ids",
	typicalFields: []string{
		bailianID, bailianParent, "turn", FieldTimestamp, FieldInputLength, FieldOutputLength, FieldHashIDs,
	},
	DefaultBlockSize: 16,
	NewDecoder:       newBailianDecoder,
	Link:             resolveRootSessions,
}

// newBailianDecoder returns a decoder that stores each request's parent id in SessionID, for resolveRootSessions.
func newBailianDecoder(state *State) Decoder {
	decoder := new(objectDecoder)
	decoder.Fields = []infile.Field{
		decoder.newIDField(bailianID),
		jsonfield.NewScalar(bailianParent, "expected the previous turn's chat_id, or -1", &decoder.SessionID,
			jsonscan.Value.ParseIdentifier),
		state.TimeParser.newSecondsField(&decoder.DecodedRequest, FieldTimestamp),
		decoder.newPromptLengthField(FieldInputLength), decoder.newOutputLengthField(FieldOutputLength),
		decoder.newHashIDsField(FieldHashIDs),
	}
	decoder.requiredFields = []string{bailianID, FieldTimestamp, FieldInputLength, FieldOutputLength, FieldHashIDs}
	return decoder
}

// resolveRootSessions sets each request's session id to the id of the root ancestor, which may be absent from the file.
func resolveRootSessions(requests *Buffer) error {
	parentIDs := make(map[string]string, requests.Len())
	for request := range requests.All() {
		if _, ok := parentIDs[request.id]; !ok && request.sessionID != "" && request.sessionID != "-1" {
			parentIDs[request.id] = request.sessionID
		}
	}
	var ancestorIDs []string
	for request := range requests.All() {
		ancestorIDs, request.sessionID = ancestorIDs[:0], request.id
		for parentID, ok := parentIDs[request.id]; ok; parentID, ok = parentIDs[parentID] {
			ancestorIDs, request.sessionID = append(ancestorIDs, request.sessionID), parentID
			if len(ancestorIDs) > len(parentIDs) {
				return request.Position.Errorf(bailianParent,
					"forms a cycle at %s; set parent_chat_id to -1 in a conversation's first turn",
					humanize.QuoteInput(parentID))
			}
		}
		for _, id := range ancestorIDs {
			parentIDs[id] = request.sessionID
		}
	}
	return nil
}
