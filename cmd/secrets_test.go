package cmd

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/fileio/outfile"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// secretURL has a password that exceeds the truncation length of messages, so truncation would remove the @ after the
// password.
var secretURL = "https://user:SECRET,SECRET/" + strings.Repeat("x", 60) + "@host/name.json?signature=SECRET#SECRET"

func TestErrorsOmitURLCredentials(t *testing.T) {
	t.Chdir(t.TempDir())
	checkArgs := func(args ...string) {
		t.Helper()
		var messages strings.Builder
		recordMessage := func(message string) { messages.WriteString(message) }
		env := command.Env{Files: new(outfile.Set), PrintWarning: recordMessage, PrintNote: recordMessage}
		defer env.Files.Discard()
		err := executeCommand(t.Context(), env, args)
		if err == nil || strings.Contains(strings.ToUpper(messages.String()+err.Error()), "SECRET") {
			t.Errorf("%v: got error %v and messages %q, expected an error and no credentials", args, err, &messages)
		}
	}
	for _, cmd := range listCommands(newRootCommand(environment{})) {
		commandPath := strings.Fields(formatCommandName(cmd))
		if cmd.RunE == nil || cmd.HasSubCommands() || commandPath[0] == "completion" {
			continue
		}
		checkArgs(append(commandPath, secretURL)...)
		checkArgs(append(commandPath, "https://user:a SECRET@host/name?list=a,SECRET")...)
		if commandPath[0] == "compare" { // its flags are a subset of the flags of sweep
			continue
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Hidden || flag.NoOptDefVal != "" || flag.Value.Type() == "ID@TIME" {
				return
			}
			checkArgs(append(commandPath, "absent", "--"+flag.Name, secretURL)...)
			if commandPath[0] == "simulate" {
				checkArgs("sweep", "absent", "--vary="+flag.Name+"="+secretURL)
				if err := os.WriteFile("config.yaml", []byte(flag.Name+": "+secretURL), 0o600); err != nil {
					t.Fatal(err)
				}
				checkArgs("simulate", "absent", "--config", "config.yaml")
			}
		})
	}
}

func TestStripURLSecretsKeepsHostsAndLists(t *testing.T) {
	for text, expected := range map[string]string{
		secretURL:                             "https://host/name.json",
		"model=s3://key@bucket/a?x=1,qwen3":   "model=s3://bucket/a,qwen3",
		"http://u:p@a:1/m,http://u:p@w@b:2/m": "http://a:1/m,http://b:2/m",
		"http://a:1/m?mail=me@b&key=1":        "http://a:1/m",
		"is it a trace? 1@9s":                 "is it a trace? 1@9s",
	} {
		if actual := humanize.StripURLSecrets(text); actual != expected {
			t.Errorf("%s: got %s, expected %s", text, actual, expected)
		}
	}
}
