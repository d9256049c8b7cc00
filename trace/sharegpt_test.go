package trace

import (
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/util/limits"
)

func TestLongConversationsAreBounded(t *testing.T) {
	tokenizer, err := OpenTokenizer("../testdata/tiny-model", TokenizerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, testCase := range []struct {
		turnCount, messageBytes int
		tokenizer               *Tokenizer
		expected                string
	}{
		{limits.MaxConversationEntries / 2, 1, tokenizer, ""},
		{limits.MaxConversationEntries/2 + 1, 1, tokenizer, "exceeds the limit of 8,192 entries with a tokenizer"},
		{limits.MaxConversationEntries/2 + 1, 1, nil, ""},
		{2000, 1000, nil, ""},
		{2100, 1000, nil, "GiB, which exceeds the limit of 2.00 GiB of text"},
		{2100, 1000, tokenizer, "GiB, which exceeds the limit of 2.00 GiB of text"},
	} {
		turn := `,{"from":"human","value":"` + strings.Repeat("a",
			testCase.messageBytes) + `"},{"from":"gpt","value":"b"}`
		line := `{"conversations":[` + strings.Repeat(turn, testCase.turnCount)[1:] + "]}"
		_, err := NewReader(strings.NewReader(line), "long", Options{Tokenizer: testCase.tokenizer}).Next()
		if (err == nil) != (testCase.expected == "") ||
			err != nil && !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("%d turns of %d bytes: got %v, expected %q", testCase.turnCount, testCase.messageBytes, err,
				testCase.expected)
		}
	}
}
