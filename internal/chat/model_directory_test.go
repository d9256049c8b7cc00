package chat

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// writeModel copies the tiny model to directoryPath, and then writes each entry of files to that directory. An empty
// content removes the file.
func writeModel(t *testing.T, directoryPath string, files map[string]string) string {
	t.Helper()
	err := os.CopyFS(directoryPath, os.DirFS(tinyModel))
	for name, content := range files {
		if path := filepath.Join(directoryPath, name); content == "" {
			err = errors.Join(err, os.Remove(path))
		} else {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return directoryPath
}

func TestFindModelInHuggingFaceCache(t *testing.T) {
	homeDirectory := t.TempDir()
	t.Setenv("HF_HUB_CACHE", "")
	t.Setenv("HUGGINGFACE_HUB_CACHE", "")
	t.Setenv("HF_HOME", homeDirectory)
	snapshotsPath := filepath.Join(homeDirectory, "hub", "models--acme--tiny", "snapshots")
	writeModel(t, filepath.Join(snapshotsPath, "a"), nil)
	directory, err := FindModelDirectory("acme/tiny")
	if err != nil || directory.Name != "acme/tiny" || directory.Digest() != OpenModelDirectory(tinyModel).Digest() {
		t.Fatalf("one revision: got %+v and %v, expected acme/tiny", directory, err)
	}
	writeModel(t, filepath.Join(snapshotsPath, "b"), map[string]string{templateFileName: "new"})
	if _, err := FindModelDirectory("acme/tiny"); err == nil || !strings.Contains(err.Error(), "2 revisions") {
		t.Errorf("two revisions: got %v, expected an ambiguity error", err)
	}
	writeModel(t, filepath.Join(snapshotsPath, "c"), map[string]string{"../../refs/main": "b\n"})
	directory, err = FindModelDirectory("acme/tiny")
	if err != nil || filepath.Base(directory.Path()) != "b" ||
		directory.Digest() == OpenModelDirectory(tinyModel).Digest() {
		t.Errorf("main revision: got %+v and %v, expected snapshot b", directory, err)
	}
	if _, err := FindModelDirectory("acme/huge"); err == nil ||
		!strings.Contains(err.Error(), "does not download models") {
		t.Errorf("missing model: got %v, expected a not-found error", err)
	}
}

func TestModelFilesSelectTemplateOrReturnSetupError(t *testing.T) {
	const namedTemplates = `{"chat_template":[{"name":"default","template":"plain"},{"name":"tool_use",` +
		`"template":"with tools"}]}`
	for _, testCase := range []struct {
		files    map[string]string
		expected string // the prompt, or part of the error
	}{
		{
			map[string]string{templateFileName: "\uFEFFfile\r\n", settingsFileName: `{"chat_template":"settings"}`},
			"file",
		},
		{map[string]string{templateFileName: "", settingsFileName: namedTemplates}, "with tools"},
		{map[string]string{toolTemplateFileName: "also"}, "also"},
		{
			map[string]string{
				templateFileName: "{{ eos_token }} {{ pad_token }}.",
				settingsFileName: `{"eos_token":{"content":"<|done|>"},"pad_token":null}`,
			}, "<|done|> .",
		},
		{
			map[string]string{templateFileName: "{{ eos_token }}", specialTokensFileName: `{"eos_token":"<call>"}`},
			"<call>",
		},
		{map[string]string{templateFileName: ""}, "has no chat template"},
		{map[string]string{templateFileName: "{% if"}, "line 1 of the template"},
		{map[string]string{templateFileName: "{{ 'a' | urlize }}"}, "the filter urlize is not supported"},
		{map[string]string{modelFileName: `{"model_type":"deepseek_v32"}`}, "DeepSeek V3.2"},
		{map[string]string{modelFileName: `{"model_type":"deepseek_v4","limit":Infinity}`}, "DeepSeek V4"},
		{map[string]string{modelFileName: `{"model_type":"gpt_oss"}`}, "the tokens of its Harmony format are missing"},
		{map[string]string{"tekken.json": "{}", tokenizerFileName: ""}, "Mistral's tokenizer code"},
		{map[string]string{"tokenizer.model.v3": "x"}, "Mistral's tokenizer code"},
		{map[string]string{tokenizerFileName: "version https://git-lfs.github.com/spec/v1"}, "git lfs pull"},
		{map[string]string{settingsFileName: "{"}, "tokenizer_config.json: the JSON is truncated"},
	} {
		server := newTestServer(Setup{ModelDirectory: OpenModelDirectory(writeModel(t, t.TempDir(), testCase.files))})
		_, prompt, err := server.encodeBody("",
			[]byte(formatChat(`,"tools":[{"function":{"name":"f"}}]`, userGreeting)))
		switch {
		case err == nil && server.decodeTokens(prompt.IDs) != testCase.expected:
			t.Errorf("%v: got %q, expected %q", testCase.files, server.decodeTokens(prompt.IDs), testCase.expected)
		case err != nil && (!errors.As(err, new(SetupError)) || !strings.Contains(err.Error(), testCase.expected)):
			t.Errorf("%v: got %#v, expected a SetupError with %q", testCase.files, err, testCase.expected)
		}
	}
}
