//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const completionLogBytes, chatLogBytes = 30e6, 100e6

// writeLogs writes a log of completion requests that repeat no text, and a log of agent chats. The logs share no text.
func (r *runner) writeLogs() (completionLogPath, chatLogPath string, err error) {
	corpus, err := openGoSourceCorpus()
	if err != nil {
		return "", "", err
	}
	completionLogPath = filepath.Join(r.scratchDirectory, "new.jsonl")
	chatLogPath = filepath.Join(r.scratchDirectory, "chat.jsonl")
	generateCompletion := func() logRequest { return logRequest{Prompt: corpus.readText(20_000)} }
	completionErr := writeLog(completionLogPath, completionLogBytes, generateCompletion)
	chatErr := writeLog(chatLogPath, chatLogBytes, newChatGenerator(corpus).generateRequest)
	return completionLogPath, chatLogPath, cmp.Or(completionErr, chatErr, corpus.err)
}

// openGoSourceCorpus returns the source files in GOROOT as a corpus. The files contain realistic prose and code, and
// are part of every Go installation.
func openGoSourceCorpus() (*textCorpus, error) {
	goRoot, err := captureStdout("go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	var corpus textCorpus
	sourceDirectory := filepath.Join(strings.TrimSpace(string(goRoot)), "src") + "/"
	err = filepath.WalkDir(sourceDirectory, func(path string, entry fs.DirEntry, err error) error {
		// Skip large files, which are generated tables, and files whose names start with z, which duplicate each other.
		if err == nil && entry.Type().IsRegular() && filepath.Ext(path) == ".go" && entry.Name()[0] != 'z' {
			if info, err := entry.Info(); err == nil && info.Size() < 100_000 {
				corpus.unreadPaths = append(corpus.unreadPaths, path)
			}
		}
		return err
	})
	return &corpus, err
}

// A textCorpus reads the text of a list of files sequentially.
type textCorpus struct {
	unreadPaths []string
	buffer      string
	err         error
}

// readText returns the next byteCount bytes of the corpus, without invalid UTF-8. It records any error in c.err.
func (c *textCorpus) readText(byteCount int) (text string) {
	for len(c.buffer) < byteCount {
		if len(c.unreadPaths) == 0 {
			c.err = errors.New("GOROOT has too little source text for -suite text")
			return "."
		}
		content, err := os.ReadFile(c.unreadPaths[0])
		c.unreadPaths, c.buffer, c.err = c.unreadPaths[1:], c.buffer+string(content), cmp.Or(c.err, err)
	}
	text, c.buffer = c.buffer[:byteCount], c.buffer[byteCount:]
	return strings.ToValidUTF8(text, "")
}

type logRequest struct {
	Prompt   string            `json:"prompt,omitempty"`
	Messages []logMessage      `json:"messages,omitempty"`
	Tools    []json.RawMessage `json:"tools,omitempty"`
	Response *logMessage       `json:"response,omitempty"`
}

type logMessage struct {
	Role       string            `json:"role"`
	Content    string            `json:"content"`
	Reasoning  string            `json:"reasoning_content,omitempty"`
	ToolCalls  []json.RawMessage `json:"tool_calls,omitempty"`
	ToolCallID string            `json:"tool_call_id,omitempty"`
}

// writeLog writes requests from generateRequest to path, as JSON Lines, until the file has at least minBytes.
func writeLog(path string, minBytes int64, generateRequest func() logRequest) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	for fileBytes := int64(0); fileBytes < minBytes && err == nil; {
		line, _ := json.Marshal(generateRequest()) // Encoding strings cannot fail.
		_, err = file.Write(append(line, '\n'))
		fileBytes += int64(len(line)) + 1
	}
	return errors.Join(err, file.Close())
}

// A chatGenerator generates the requests of eight interleaved agent sessions of forty turns. Each turn has reasoning,
// a tool call and its result, except that every eighth turn replies to the user. After such a reply, Qwen3's chat
// template omits the earlier reasoning.
type chatGenerator struct {
	corpus        *textCorpus
	systemMessage logMessage
	tools         []json.RawMessage
	histories     [8][]logMessage
	requestCount  int
}

func encodeJSONString(text string) []byte {
	literal, _ := json.Marshal(text) // Encoding a string cannot fail.
	return literal
}

func newChatGenerator(corpus *textCorpus) *chatGenerator {
	const toolFormat = `{"type":"function","function":{"name":"tool_%d","description":%s,` +
		`"parameters":{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}}}`
	systemMessage := logMessage{Role: "system", Content: corpus.readText(4000)}
	generator := &chatGenerator{corpus: corpus, systemMessage: systemMessage}
	for i := range 12 {
		description := encodeJSONString(corpus.readText(300))
		generator.tools = append(generator.tools, fmt.Appendf(nil, toolFormat, i, description))
	}
	return generator
}

func (g *chatGenerator) generateRequest() logRequest {
	const toolCallFormat = `{"id":%q,"type":"function","function":{"name":"tool_%d","arguments":%s}}`
	history, turnIndex := &g.histories[g.requestCount%len(g.histories)], g.requestCount/len(g.histories)%40
	g.requestCount++
	if turnIndex == 0 {
		*history = []logMessage{g.systemMessage, {Role: "user", Content: g.corpus.readText(400)}}
	}
	response, nextMessage := logMessage{Role: "assistant", Reasoning: g.corpus.readText(300)}, logMessage{Role: "user"}
	if turnIndex%8 == 7 {
		response.Content, nextMessage.Content = g.corpus.readText(400), g.corpus.readText(200)
	} else {
		callID, resultBytes := fmt.Sprint("call_", g.requestCount), 200+400*(g.requestCount%5)
		nextMessage = logMessage{Role: "tool", ToolCallID: callID, Content: g.corpus.readText(resultBytes)}
		arguments := encodeJSONString(fmt.Sprintf(`{"query":%s}`, encodeJSONString(g.corpus.readText(60))))
		response.ToolCalls = []json.RawMessage{fmt.Appendf(nil, toolCallFormat, callID, turnIndex%12, arguments)}
	}
	request := logRequest{Messages: *history, Tools: g.tools, Response: &response}
	*history = append(*history, response, nextMessage)
	return request
}
