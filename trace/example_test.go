package trace_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/kvlens/kvlens/trace"
)

func ExampleOpenTokenizer() {
	tokenizer, err := trace.OpenTokenizer("../testdata/tiny-model",
		trace.TokenizerOptions{ChatTemplate: "<|turn|>{{ messages[0].content }}<|done|>"})
	if err != nil {
		log.Fatal(err)
	}
	const requests = `{"messages":[]}
{"messages":[{"role":"user","content":"!"}]}`
	reader := trace.NewReader(strings.NewReader(requests), "log",
		trace.Options{Tokenizer: tokenizer, OnRejected: func(rejection *trace.Error) { fmt.Println(rejection) }})
	request, err := reader.Next()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(request.ID, request.PromptTokenIDs)
	// Output:
	// log: line 1: messages: is empty
	// 1 [701 0 702]
}
