// Package generate creates synthetic agentic workloads from a seed. Sessions share system prompts and grow with each
// turn, with tool delays, bursts of sub-agents, and short chats among the long prompts.
package generate

import (
	"fmt"

	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/internal/util/random"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/trace"
)

// The request priorities. A lower value is scheduled first, so interactive chats precede agents and sub-agents.
const (
	chatPriority = iota
	agentPriority
	subagentPriority
)

// meanChatTokens is the mean prompt length of a chat.
const meanChatTokens = 300

type generator struct {
	Options
	random      *random.Source
	content     contentGenerator
	emitRequest func(*trace.Request) error
	// systemPrompts is filled lazily. The last element is the system prompt of the sub-agents.
	systemPrompts []history
	usage         FeatureUsage
}

// EmitTrace generates a workload and passes its requests to emitRequest, session by session. A request is valid only
// until emitRequest returns. onProgress may be nil.
func EmitTrace(
	options Options, emitRequest func(*trace.Request) error, onProgress func(completedCount, totalCount int64),
) (FeatureUsage, error) {
	if options.TraceBlockSize == 0 && !options.UseLiteralTokens {
		options.TraceBlockSize = chooseBlockSize(options)
	}
	g := &generator{
		Options:     options,
		random:      random.New(options.Seed, 1),
		emitRequest: emitRequest,
		content: contentGenerator{
			useLiteralTokens: options.UseLiteralTokens,
			blockSize:        options.TraceBlockSize,
			random:           random.New(options.Seed, 2),
		},
		systemPrompts: make([]history, options.SystemPromptCount+1),
	}
	startSeconds := 0.0
	for i := range options.SessionCount {
		firstRequest := trace.Request{HasTimestamp: true, TimestampMicros: 1000 * int64(startSeconds*1000)}
		if err := g.emitSession(i, firstRequest); err != nil {
			return g.usage, err
		}
		if onProgress != nil {
			onProgress(int64(i+1), int64(options.SessionCount))
		}
		startSeconds += g.random.DrawExponential() / options.SessionRate
	}
	return g.usage, nil
}

// chooseBlockSize returns the largest power of two, from 16 to 512, that is at most 1% of the mean prompt length.
// Hash ids reduce the hits of a request by less than one block, so the hit rate is within one percentage point of the
// hit rate with literal tokens.
func chooseBlockSize(options Options) int {
	const minBlockSize, sampleSessionCount = 16, 250
	// Lengths do not depend on the block size, and the maximum block size generates the fewest ids.
	options.TraceBlockSize = limits.MaxRequestTokens
	options.SessionCount = min(options.SessionCount, sampleSessionCount)
	var requestCount, promptTokens int64
	_, _ = EmitTrace(options, func(request *trace.Request) error { // only this callback could return an error
		requestCount, promptTokens = requestCount+1, promptTokens+int64(request.InputLength)
		return nil
	}, nil)
	blockSize := workload.DefaultTokensPerID
	for blockSize > minBlockSize && 100*int64(blockSize)*requestCount > promptTokens {
		blockSize /= 2
	}
	return blockSize
}

// emitSession emits a chat or an agent session. firstRequest contains the session's start time.
func (g *generator) emitSession(sessionIndex int, firstRequest trace.Request) error {
	if g.random.SampleBernoulli(g.ChatFraction) {
		firstRequest.ID, firstRequest.Priority = fmt.Sprintf("chat%d", sessionIndex), chatPriority
		var conversation history
		g.content.appendTokens(&conversation, g.drawLength(meanChatTokens))
		g.content.fillRequest(&conversation, &firstRequest, g.drawLength(g.OutputTokens))
		return g.emitRequest(&firstRequest)
	}
	firstRequest.SessionID, firstRequest.Priority = fmt.Sprintf("s%d", sessionIndex), agentPriority
	g.usage.agentSessionCount++
	// The minimum of two uniform draws skews the distribution towards the first system prompts.
	promptIndex := min(g.random.IntN(g.SystemPromptCount), g.random.IntN(g.SystemPromptCount))
	_, err := g.emitAgent(firstRequest, g.ensureSystemPrompt(promptIndex), g.drawCount(g.MeanTurnCount))
	return err
}

// ensureSystemPrompt returns the system prompt at promptIndex, which is generated on first use.
func (g *generator) ensureSystemPrompt(promptIndex int) history {
	systemPrompt := &g.systemPrompts[promptIndex]
	g.content.appendTokens(systemPrompt, g.SystemTokens-systemPrompt.tokenCount)
	return *systemPrompt
}

// emitAgent emits a session of turnCount turns that starts with request, and returns the id of the session's last
// request.
func (g *generator) emitAgent(request trace.Request, systemPrompt history, turnCount int) (lastID string, err error) {
	conversation := systemPrompt.fork()
	for turnIndex := range turnCount {
		inputTokens, outputTokens := g.drawLength(g.TurnTokens), g.drawLength(g.OutputTokens)
		if g.random.SampleBernoulli(g.DocumentFraction) {
			inputTokens, g.usage.hasDocuments = g.drawLength(g.DocumentTokens), true
		} else {
			g.usage.usesTurnTokens = true
		}
		g.usage.hasLaterTurns = g.usage.hasLaterTurns || turnIndex > 0
		if conversation.tokenCount+inputTokens+outputTokens > g.MaxContextTokens {
			// Compaction: the input of this turn represents a summary of the dropped history.
			conversation, g.usage.reachesMaxContext = systemPrompt.fork(), true
		}
		hasNextTurn := turnIndex+1 < turnCount
		g.content.appendTokens(&conversation, inputTokens)
		request.ID = fmt.Sprintf("%s-t%d", request.SessionID, turnIndex)
		g.content.fillRequest(&conversation, &request, outputTokens)
		request.ReuseOutput = !g.UseLiteralTokens && hasNextTurn // with literal tokens, the next prompt has the output
		if err := g.emitRequest(&request); err != nil {
			return "", err
		}

		lastID = request.ID
		request = trace.Request{
			SessionID: request.SessionID, Priority: request.Priority,
			HasDelay: true, DelayMicros: g.drawToolDelayMicros(),
		}
		if request.Priority == agentPriority && hasNextTurn && g.random.SampleBernoulli(g.SubagentFraction) {
			request.After, err = g.emitSubagents(lastID)
			if err != nil {
				return "", err
			}
		}
	}
	return lastID, nil
}

// emitSubagents emits a burst of sub-agents that all start when the request parentID ends.
// It returns the ids of the requests on which the parent's next turn depends.
func (g *generator) emitSubagents(parentID string) (dependencyIDs []string, err error) {
	g.usage.hasSubagents, g.usage.usesTurnTokens = true, true
	// The sub-agents of a burst share the sub-agent system prompt followed by a task description.
	sharedPrefix := g.ensureSystemPrompt(g.SystemPromptCount).fork()
	taskTokens, maxTaskTokens := g.drawLength(g.TurnTokens), g.MaxContextTokens/2-sharedPrefix.tokenCount
	g.usage.reachesMaxContext = g.usage.reachesMaxContext || taskTokens > maxTaskTokens
	g.content.appendTokens(&sharedPrefix, min(taskTokens, maxTaskTokens))
	dependencyIDs = []string{parentID}
	for i := range 1 + g.random.IntN(g.MaxSubagentCount) {
		firstRequest := trace.Request{
			SessionID: fmt.Sprintf("%s-sub%d", parentID, i), Priority: subagentPriority, After: []string{parentID},
		}
		lastID, err := g.emitAgent(firstRequest, sharedPrefix, g.drawCount((g.MeanTurnCount+2)/3))
		if err != nil {
			return nil, err
		}
		dependencyIDs = append(dependencyIDs, lastID)
	}
	return dependencyIDs, nil
}

// drawCount returns a count of at least 1, from a shifted exponential distribution whose mean is about meanCount.
func (g *generator) drawCount(meanCount int) int {
	return 1 + int(float64(g.random.DrawExponential()*float64(meanCount-1))+0.5)
}

// drawLength returns a random token count of at most MaxContextTokens/4. SystemTokens is at most MaxContextTokens/2, so
// the input and the output of one turn always fit.
func (g *generator) drawLength(meanTokens int) int {
	tokenCount, maxTokens := g.drawCount(meanTokens), g.MaxContextTokens/4
	g.usage.reachesMaxContext = g.usage.reachesMaxContext || tokenCount > maxTokens
	return min(tokenCount, maxTokens)
}

// drawToolDelayMicros returns an exponentially distributed delay, truncated to a multiple of one millisecond.
func (g *generator) drawToolDelayMicros() int64 {
	return 1000 * int64(g.random.DrawExponential()*float64(g.ToolDelay.Microseconds())/1000)
}
