package progress

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestBarAppearsAfterDelayAndIsClearedOnClose(t *testing.T) {
	var output strings.Builder
	display := &Display{writer: &output, earliestDrawTime: time.Now().Add(time.Hour)}
	onProgress := display.TrackTask("replaying")
	onProgress(1, 4)
	if output.Len() > 0 {
		t.Errorf("before the delay: got %q, expected no output", output.String())
	}
	display.earliestDrawTime = time.Time{}
	onProgress(1, 4)
	if !strings.Contains(output.String(), "replaying  25%") {
		t.Errorf("after the delay: got %q, expected a bar at 25%%", output.String())
	}
	display.Close()
	onProgress(2, 4)
	if !strings.HasSuffix(output.String(), " \r") {
		t.Errorf("after Close: got %q, expected a cleared line", output.String())
	}
}

func TestDisplayIsDisabledForNonTerminal(t *testing.T) {
	file, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if NewDisplay(file).TrackTask("replaying") != nil {
		t.Error("got a progress callback for a file that is not a terminal, expected nil")
	}
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
}
