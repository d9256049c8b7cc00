package chat

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

func TestMain(m *testing.M) { testenv.RunWithFixedSeed(m, 200) }

var conformanceTime = time.Date(2026, time.March, 5, 9, 7, 2, 0, time.UTC)

// A testServer reads request bodies in the same way as a trace decoder.
type testServer struct {
	*Encoder
	body             *Body
	object           infile.Object
	prompt, response jsonscan.Value
}

func newTestServer(setup Setup) *testServer {
	server := &testServer{Encoder: setup.NewEncoder()}
	server.body = server.NewBody()
	server.object.Fields = append(server.body.ListFields(),
		infile.NewRawField("prompt", "", &server.prompt), infile.NewRawField("response", "", &server.response))
	return server
}

func (s *testServer) parseBody(url string, body []byte) (*Request, error) {
	s.body.Reset()
	s.prompt, s.response = nil, nil
	if err := jsonscan.Value(body).ScanWith(s.object.Scan); err != nil {
		return nil, err
	}
	var ids []int64
	if s.body.HasMessages() {
		return s.body.BuildChat(url).WithReply(ParseResponse(s.response), 0), nil
	} else if !s.prompt.IsString() {
		if err := json.Unmarshal(s.prompt, &ids); err != nil {
			return nil, err
		}
	}
	return s.body.BuildCompletion(s.prompt, ids).WithReply(ParseResponse(s.response), 0), nil
}

func (s *testServer) encodeBody(url string, body []byte) (*Request, *Prompt, error) {
	request, err := s.parseBody(url, body)
	if err != nil {
		return nil, nil, err
	}
	prompt := new(Prompt)
	return request, prompt, s.Encode(prompt, request, time.Time{})
}

// renderText returns the prompt of request before tokenization.
func (s *testServer) renderText(request *Request) string {
	if _, err := s.appendPromptIDs(nil, request, nil); err != nil {
		return err.Error()
	}
	return string(s.rendered.text)
}

// runForEachFamily runs check in a subtest for each public tokenizer. It skips t if the public data is absent.
func runForEachFamily(t *testing.T, check func(t *testing.T, family string, directory *ModelDirectory)) {
	t.Helper()
	for _, family := range []string{"qwen3", "deepseek-v3", "gpt-oss", "phi-3"} {
		path := testenv.RequirePublicData(t, "tokenizers/"+family)
		t.Run(family, func(t *testing.T) {
			t.Parallel()
			check(t, family, OpenModelDirectory(path))
		})
	}
}

func TestConformance(t *testing.T) {
	casesDirectory := testenv.RequirePublicData(t, "conformance/text")
	runForEachFamily(t, func(t *testing.T, family string, directory *ModelDirectory) {
		checkCases(t, directory, filepath.Join(casesDirectory, family+".jsonl"))
	})
}

// checkCases compares an encoder with caches, and an encoder without caches, to the cases in the file at path.
func checkCases(t *testing.T, directory *ModelDirectory, path string) {
	t.Helper()
	cases, err := os.ReadFile(path)
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	servers := []*testServer{
		newTestServer(Setup{ModelDirectory: directory, Now: conformanceTime}),
		newTestServer(Setup{ModelDirectory: directory, Now: conformanceTime, disablesCaches: true}),
	}
	for line := range bytes.Lines(cases) {
		var testCase struct {
			Name, Endpoint string
			Request        json.RawMessage
			Rendered       *string
			IDs            []int64 `json:"prompt_token_ids"`
		}
		if err := json.Unmarshal(line, &testCase); err != nil {
			t.Fatal(err)
		}
		for _, server := range servers {
			switch request, prompt, err := server.encodeBody(testCase.Endpoint, testCase.Request); {
			case testCase.IDs == nil && errors.As(err, new(*Rejection)):
			case testCase.IDs == nil || err != nil:
				t.Errorf("%s: got error %v, expected vLLM's %d tokens", testCase.Name, err, len(testCase.IDs))
			case testCase.Rendered != nil && server.renderText(request) != *testCase.Rendered:
				t.Errorf("%s: rendered\n%q, expected\n%q", testCase.Name, server.renderText(request),
					*testCase.Rendered)
			case !slices.Equal(prompt.IDs, testCase.IDs):
				t.Errorf("%s: got\n%v, expected\n%v", testCase.Name, prompt.IDs, testCase.IDs)
			}
		}
	}
}
