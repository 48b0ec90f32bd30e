// Package browsertest opens a report in headless Chromium, for tests and benchmarks.
package browsertest

import (
	"context"
	"net/url"
	"os"
	"time"

	"github.com/chromedp/chromedp"
)

// Start starts the chromium on PATH, and returns the context of its tab and what closes it.
func Start(ctx context.Context) (context.Context, func()) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(2*time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	return ctx, func() { closeTab(); closeBrowser() }
}

// Open loads a report, and returns how long the page took to become usable by its own clock.
func Open(ctx context.Context, path string) (time.Duration, error) {
	address := url.URL{Scheme: "file", Path: path}
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1400, 1000), chromedp.Navigate(address.String())); err != nil {
		return 0, err
	}
	milliseconds, err := chromedp.Run(ctx, chromedp.Poll[int]("Number(document.body.dataset.ready)"))
	return time.Duration(milliseconds) * time.Millisecond, err
}
