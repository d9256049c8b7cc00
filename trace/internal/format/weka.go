package format

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// Weka is the format of Weka's agent traces, in which a record is a conversation with its sub-agents.
var Weka = Format{
	Name:           "weka",
	Matches:        isWeka,
	requirement:    "requests and block_size",
	typicalFields:  []string{wekaRequests, wekaBlockSize, "hash_id_scope", "models", "tool_tokens"},
	BlockSizeField: wekaBlockSize,
	NewDecoder:     newWekaDecoder,
	Link: func(requests *Buffer) error {
		requests.RenumbersIDs = true // hash ids of different scopes must not collide
		return linkByEndTimes(requests)
	},
}

const wekaRequests, wekaBlockSize = "requests", "block_size"

func isWeka(sample *Sample) bool { return sample.HasFields(wekaRequests, wekaBlockSize) }

// A wekaItem is a request, or the marker of a sub-agent.
type wekaItem struct {
	itemType                  string
	timeMicros                int64
	model                     string
	inputLength, outputLength int
	hashIDs                   []uint64
	apiTimeMicros             int64
	hasAPITime                bool
	agentID                   string
	status                    string
	durationMicros            int64
	subRequests               []wekaItem
}

// A wekaDecoder reads one conversation per record.
type wekaDecoder struct {
	infile.Object
	defaultHooks
	options    *Options
	timeParser *timestampParser

	id, idScope string
	blockSize   int
	items       []wekaItem
	hashIDs     []uint64 // the concatenated hash ids of all the items
	hasEndTimes bool

	requests          []wekaRequest
	sessions          nameSet
	conversationCount int

	duplicateCount, idMismatchCount, localScopeCount int
	// movedAgentCount counts the sub-agents to which MarkerIsEnd applies.
	movedAgentCount int
}

// A wekaRequest is a request with the conditions that are counted for warnings if the request is within the request
// limit.
type wekaRequest struct {
	DecodedRequest
	isDuplicate, hasIDMismatch bool
}

func newWekaDecoder(state *State) Decoder {
	decoder := &wekaDecoder{options: &state.options, timeParser: &state.TimeParser, sessions: nameSet{}}
	decoder.Fields = []infile.Field{
		jsonfield.NewLabel(FieldID, &decoder.id),
		newBlockSizeField(wekaBlockSize, &decoder.blockSize),
		jsonfield.NewScalar("hash_id_scope", `expected "local" or "global"`, &decoder.idScope,
			newEnumParser("local", "global")),
		decoder.newItemsField(&decoder.items, 0),
	}
	return decoder
}

func newEnumParser(allowedValues ...string) func(jsonscan.Value) (string, error) {
	return func(value jsonscan.Value) (string, error) {
		text, _ := value.Text()
		if i := slices.Index(allowedValues, text); i >= 0 {
			return allowedValues[i], nil
		}
		return "", errors.New("is an unknown value")
	}
}

// newItemsField returns the requests field of a conversation, or of a sub-agent at depth.
func (d *wekaDecoder) newItemsField(items *[]wekaItem, depth int) infile.Field {
	if depth > limits.MaxAgentDepth {
		return infile.Field{Name: wekaRequests, Hint: "reduce the nesting depth",
			Scan: func(scanner *jsonscan.Scanner) {
				scanner.RejectValue("the nesting depth of sub-agents exceeds the limit of %d", limits.MaxAgentDepth)
			}}
	}
	var item wekaItem
	var scannedRequest DecodedRequest
	object := &infile.Object{Fields: []infile.Field{
		jsonfield.NewScalar("t", "expected seconds from the start", &item.timeMicros,
			func(value jsonscan.Value) (int64, error) {
				return infile.ParseTime(value, d.timeParser.selectUnit(infile.UnitSeconds))
			}),
		jsonfield.NewScalar("type", `expected "s", "n" or "subagent"`, &item.itemType,
			newEnumParser("s", "n", "subagent")),
		jsonfield.NewLabel("model", &item.model),
		scannedRequest.newPromptLengthField("in"), scannedRequest.newOutputLengthField("out"),
		scannedRequest.newHashIDsField(FieldHashIDs),
		jsonfield.TrackPresence(&item.hasAPITime,
			jsonfield.NewScalar("api_time", "expected seconds, 0 or more", &item.apiTimeMicros, infile.ParseSeconds)),
		jsonfield.NewLabel("agent_id", &item.agentID), jsonfield.NewLabel("status", &item.status),
		jsonfield.NewScalar("duration_ms", "expected milliseconds, 0 or more", &item.durationMicros,
			infile.ParseMillis),
		d.newItemsField(&item.subRequests, depth+1),
	}}
	resetItem := func() {
		item = wekaItem{}
		scannedRequest.reset()
	}
	return jsonfield.NewList(wekaRequests, "expected a list of requests", object, resetItem,
		func(scanner *jsonscan.Scanner) {
			object.RequireFields(scanner, "t")
			if item.itemType != "subagent" {
				object.RequireFields(scanner, "in", "out")
				d.hashIDs = append(d.hashIDs, scannedRequest.HashIDs...)
				item.inputLength = scannedRequest.InputLength
				item.outputLength = scannedRequest.OutputLength
				item.hashIDs = d.hashIDs[len(d.hashIDs)-len(scannedRequest.HashIDs):]
				d.hasEndTimes = d.hasEndTimes || item.hasAPITime
			}
			*items = append(*items, item)
		})
}

// Scan reads the next object into the decoder.
func (d *wekaDecoder) Scan(scanner *jsonscan.Scanner) {
	clear(d.items)
	d.id, d.idScope, d.items, d.hashIDs, d.hasEndTimes = "", "", d.items[:0], d.hashIDs[:0], false
	d.Object.Scan(scanner)
	d.RequireFields(scanner, wekaRequests, wekaBlockSize)
}

// A wekaSession is a conversation, or one of its sub-agents.
type wekaSession struct {
	name, parentName string
	scope            string
	isDetached       bool
	// startMicros, which depends on MarkerIsEnd, is the origin of the items' timestamps. spawnMicros, the actual start
	// time, is the origin of the times from which dependencies are derived.
	startMicros, spawnMicros int64
}

func (d *wekaDecoder) Decode(infile.Position) (int, error) {
	rootSession := wekaSession{name: d.sessions.makeUnique(cmp.Or(d.id, strconv.Itoa(d.conversationCount)))}
	d.conversationCount++
	if d.idScope != "global" {
		rootSession.scope = rootSession.name
		d.localScopeCount++
	}
	clear(d.requests)
	d.requests = d.requests[:0]
	d.addItems(rootSession, d.items)
	return len(d.requests), nil
}

func (d *wekaDecoder) BuildRequest(index int) *DecodedRequest {
	request := &d.requests[index]
	if request.isDuplicate {
		d.duplicateCount++
	}
	if request.hasIDMismatch {
		d.idMismatchCount++
	}
	return &request.DecodedRequest
}

func (d *wekaDecoder) addItems(session wekaSession, items []wekaItem) {
	for i := range items {
		item := &items[i]
		if item.itemType == "subagent" {
			d.addItems(d.newSubAgentSession(session, item), item.subRequests)
			continue
		}
		isDuplicate := i > 0 && items[i-1].itemType == "s" && item.itemType == "n" &&
			len(item.hashIDs) > 0 && slices.Equal(items[i-1].hashIDs, item.hashIDs)
		fullBlockCount := item.inputLength / d.blockSize
		hashIDs := item.hashIDs[:min(len(item.hashIDs), fullBlockCount)]
		arrivalMicros := session.spawnMicros + item.timeMicros
		request := DecodedRequest{
			SessionID:       session.name,
			ParentSessionID: session.parentName,
			TimestampMicros: session.startMicros + item.timeMicros,
			HasTimestamp:    true,
			InputLength:     item.inputLength,
			OutputLength:    item.outputLength,
			HashIDs:         hashIDs,
			TraceBlockSize:  d.blockSize,
			PrivateTokens:   item.inputLength - len(hashIDs)*d.blockSize,
			HasHashIDs:      true,
			scope:           prefix.Scope{Salt: session.scope},
			lifetime: lifetime{
				hasEnd: d.hasEndTimes, isDetached: session.isDetached, arrivalMicros: arrivalMicros,
				endMicros: arrivalMicros + item.apiTimeMicros,
			},
		}
		if d.options.SplitByModel && !d.options.MergeModels {
			request.scope.LoRA = item.model
		}
		d.requests = append(d.requests, wekaRequest{request, isDuplicate, len(item.hashIDs) != fullBlockCount})
	}
}

func (d *wekaDecoder) newSubAgentSession(parent wekaSession, marker *wekaItem) wekaSession {
	session := parent
	session.name = d.sessions.makeUnique(parent.name + "/" + cmp.Or(marker.agentID, "agent"))
	session.parentName = parent.name
	session.isDetached = marker.status == "async_launched"
	if d.idScope == "" {
		session.scope = session.name
	}
	subRequests := marker.subRequests
	if len(subRequests) > 0 && subRequests[0].timeMicros > 0 && subRequests[0].timeMicros >= marker.timeMicros {
		return session // the sub-agent's times have the same origin as the marker's time
	}
	// A marker is written when the sub-agent returns, although the format documents marker.timeMicros as the spawn
	// time.
	session.startMicros = parent.startMicros + marker.timeMicros
	session.spawnMicros = parent.spawnMicros + marker.timeMicros - marker.durationMicros
	if d.options.MarkerIsEnd {
		session.startMicros = session.spawnMicros
		d.movedAgentCount++
	}
	return session
}

func (d *wekaDecoder) AddWarnings(warnings WarningSink) {
	if d.options.MarkerIsEnd && d.movedAgentCount == 0 {
		warnings.Add(CodeNoEffect,
			"--marker-is-end has no effect, since no sub-agent's times are relative to its marker")
	}
	if d.duplicateCount > 0 {
		warnings.Add("doubled_requests", "the trace has %s of duplicate requests, "+
			"one streaming and one non-streaming, with the same hash ids: a bug in the recording proxy. "+
			"Both are kept, which inflates reuse", humanize.FormatCount(d.duplicateCount, "pair"))
	}
	if d.idMismatchCount > 0 {
		warnings.Add("ids_do_not_fit_lengths", "in %s the number of hash ids does not match the prompt length; "+
			"surplus ids are dropped, and tokens without an id are treated as unshared",
			humanize.FormatCount(d.idMismatchCount, "request"))
	}
	if d.localScopeCount > 1 {
		warnings.Add("ids_are_local", "the hash ids of %s are comparable only within each conversation, "+
			"so any prefix that they share, such as a system prompt, is not counted as reuse",
			humanize.FormatCount(d.localScopeCount, "conversation"))
	}
}
