// Package progress displays a progress bar on a terminal during long-running tasks.
package progress

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// displayDelay is the delay from the start of a command until the progress bar appears.
const displayDelay = 400 * time.Millisecond

// A Display shows the progress of one task at a time. The methods of a nil Display do nothing.
type Display struct {
	mu     sync.Mutex
	writer io.Writer
	// earliestDrawTime is the time before which progress updates are ignored.
	earliestDrawTime time.Time
	bar              *progressbar.ProgressBar
	taskName         string
	isClosed         bool
}

// NewDisplay returns a Display that writes to file, or nil if file is not a terminal or TERM is "dumb".
func NewDisplay(file *os.File) *Display {
	if !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Display{writer: file, earliestDrawTime: time.Now().Add(displayDelay)}
}

// TrackTask returns the progress callback for the task taskName, or nil if d is nil. A totalCount of -1 means that the
// total is unknown.
func (d *Display) TrackTask(taskName string) func(doneCount, totalCount int64) {
	if d == nil {
		return nil
	}
	return func(doneCount, totalCount int64) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.isClosed || totalCount == 0 || time.Now().Before(d.earliestDrawTime) {
			return
		}
		if d.taskName != taskName {
			d.clearBar()
			d.taskName, d.bar = taskName, progressbar.NewOptions64(totalCount,
				progressbar.OptionSetWriter(d.writer), progressbar.OptionSetDescription(taskName),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(30),
				progressbar.OptionSetSpinnerChangeInterval(0))
		}
		_ = d.bar.Set64(doneCount) // a failure to draw the bar must not abort the task
	}
}

// Close clears the progress bar. The Display ignores all later progress updates.
func (d *Display) Close() {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.clearBar()
	d.isClosed = true
}

func (d *Display) clearBar() {
	if d.bar != nil {
		_ = d.bar.Clear()
		d.bar = nil
	}
}
