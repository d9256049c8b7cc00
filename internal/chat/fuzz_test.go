package chat

import (
	"os"
	"path/filepath"
	"testing"
)

// FuzzModelDirectory mutates the files of a model other than tokenizer.json, which has a separate fuzz target.
func FuzzModelDirectory(f *testing.F) {
	f.Add(`{"model_type":"qwen3"}`, `{"chat_template":"{{ bos_token }}{{ messages }}","bos_token":"a",`+
		`"tokenizer_class":"Qwen2Tokenizer"}`, `{"eos_token":{"content":"b"}}`)
	f.Add(`{"model_type":"llama","limit":Infinity}`, `{"chat_template":[{"name":"default","template":"a"},`+
		`{"name":"tool_use","template":"{{ tools }}"}],`+
		`"tokenizer_class":"LlamaTokenizer","legacy":false,"add_bos_token":true,"add_prefix_space":false,`+
		`"extra_special_tokens":{"x_token":"<x>"},`+
		`"added_tokens_decoder":{"900":{"content":"<y>","special":true,"lstrip":true}}}`, "{}")
	directoryPath := f.TempDir()
	if err := os.CopyFS(directoryPath, os.DirFS(tinyModel)); err != nil {
		f.Fatal(err)
	}
	if err := os.Remove(filepath.Join(directoryPath, templateFileName)); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, modelJSON, settingsJSON, specialTokensJSON string) {
		for name, text := range map[string]string{
			modelFileName: modelJSON, settingsFileName: settingsJSON, specialTokensFileName: specialTokensJSON,
		} {
			if err := os.WriteFile(filepath.Join(directoryPath, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if directory := OpenModelDirectory(directoryPath); directory.Digest() != "" {
			checkLog(t, directory,
				[]string{
					formatChat("", userGreeting), formatChat(`,"tools":[{"function":{"name":"f"}}]`, userGreeting),
					`{"prompt":"a <x> b<y>"}`,
				})
		}
	})
}
