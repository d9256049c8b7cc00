module github.com/kvlens/kvlens/internal/e2e/browser

go 1.27.0

require (
	github.com/chromedp/cdproto v0.162.8
	github.com/chromedp/chromedp v0.25.0
	github.com/quasilyte/go-ruleguard/dsl v0.3.23
	github.com/kvlens/kvlens v0.0.0
)

require github.com/go-json-experiment/json v1.27.2 // indirect

replace github.com/kvlens/kvlens => ../../..
