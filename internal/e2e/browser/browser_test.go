// Package browser tests the HTML reports in headless Chromium. It is a separate module, so that the kvlens module does
// not depend on chromedp.
package browser

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/kvlens/kvlens/internal/e2e/reportcases"
)

//go:embed inspect.js
var inspectionScript string

// A pageInspection contains the properties of a rendered page that inspect.js measures.
type pageInspection struct {
	IsDark, ScrollsHorizontally  bool
	Text                         string
	ChartCount, LowContrastCount int
	// ExternalReferenceCount counts the loaded resources, and the elements that can reference a URL or run a script.
	ExternalReferenceCount int
	// ClippedLabels contains the chart labels that extend outside their chart.
	ClippedLabels []string
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runProgram runs program, which must succeed, and returns its standard output.
func runProgram(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v: %s", command, err, &stderr)
	}
	return stdout
}

// startBrowser starts Chromium for the duration of the test, and returns the context of a tab.
func startBrowser(t *testing.T) context.Context {
	t.Helper()
	browserPath, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("%v; install Chromium, or set CHROMIUM to its path", err)
	}
	// The default options disable background networking, and disable the sandbox only for the root user.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browserPath), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))
	ctx, stopBrowser := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// inspectPage opens the HTML file at path, and returns its properties and a PNG screenshot.
func inspectPage(
	ctx context.Context, t *testing.T, path, colorScheme string, widthPixels int64,
) (page pageInspection, screenshot []byte) {
	t.Helper()
	requireNoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(widthPixels, 900), chromedp.Navigate("file://"+path)))
	_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colorScheme}},
	})
	requireNoError(t, err)
	page, err = chromedp.Run(ctx, chromedp.Evaluate[pageInspection](inspectionScript))
	requireNoError(t, err)
	screenshot, err = chromedp.Run(ctx, chromedp.FullScreenshot(100))
	requireNoError(t, err)
	return page, screenshot
}

// TestHTMLReportsRenderInChromium saves screenshots in the directory that the environment variable SHOTS names, if
// SHOTS is set. A relative SHOTS is resolved from the root of the repository.
func TestHTMLReportsRenderInChromium(t *testing.T) {
	t.Chdir(filepath.Join("..", "..", ".."))
	binaryDirectory := t.TempDir()
	runProgram(t, "go", "build", "-o", binaryDirectory, ".")
	runKvlens := func(t *testing.T, args ...string) []byte {
		t.Helper()
		return runProgram(t, filepath.Join(binaryDirectory, "kvlens"), args...)
	}
	ctx := startBrowser(t)

	expectedChartCounts := map[string]int{
		"simulate": 7, "explain": 8, "rejections": 2, "compare": 6, "analyze": 1, "sweep": 4, "search": 1,
		"cluster": 8, "pools": 8, "routers": 6, "ratios": 6,
	}
	casesWithUserText := []string{"rejections", "analyze", "compare", "sweep", "search", "diff", "pools", "routers"}
	for name, args := range reportcases.ListCommands(t, runKvlens) {
		path := filepath.Join(t.TempDir(), name+".html")
		runKvlens(t, append(args, "-o", path)...)
		for colorScheme, widthPixels := range map[string]int64{"light": 1200, "dark": 400} {
			page, screenshot := inspectPage(ctx, t, path, colorScheme, widthPixels)
			hasUserText := strings.Contains(page.Text, "|</script><img")
			if expected := slices.Contains(casesWithUserText, name); hasUserText != expected {
				t.Errorf("%s: the page shows the injection text: got %v, expected %v", name, hasUserText, expected)
			}
			page.Text = ""
			defectCount := page.LowContrastCount + page.ExternalReferenceCount + len(page.ClippedLabels)
			if page.IsDark != (colorScheme == "dark") || page.ChartCount != expectedChartCounts[name] ||
				defectCount > 0 || page.ScrollsHorizontally {
				t.Errorf("%s in the %s color scheme: got %+v, expected %d charts and no defect",
					name, colorScheme, page, expectedChartCounts[name])
			}
			if directory := os.Getenv("SHOTS"); directory != "" {
				screenshotPath := filepath.Join(directory, name+"-"+colorScheme+".png")
				requireNoError(t, os.WriteFile(screenshotPath, screenshot, 0o600))
			}
		}
	}
}
