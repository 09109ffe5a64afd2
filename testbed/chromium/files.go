package chromium

import (
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"portico/testbed"
)

// Drop drags files or folders from outside the browser onto the element.
func (tab *Tab) Drop(selector string, paths ...string) {
	tab.t.Helper()
	at := tab.middle(selector)
	for _, step := range []input.DispatchDragEventType{input.DispatchDragEventTypeDragEnter, input.DispatchDragEventTypeDragOver, input.DispatchDragEventTypeDrop} {
		_, err := chromedp.Call(tab.ctx, input.DispatchDragEvent, input.DispatchDragEventParams{
			Type: step, X: at[0], Y: at[1], Data: &input.DragData{Items: []*input.DragDataItem{}, Files: paths, DragOperationsMask: 1},
		})
		testbed.Must(tab.t, err)
	}
}

// Download clicks the element, and returns the name and the bytes of the file that the browser saves.
func (tab *Tab) Download(selector string) (name string, content []byte) {
	tab.t.Helper()
	dir, err := os.MkdirTemp("", "downloads-")
	testbed.Must(tab.t, err)
	defer func() { _ = os.RemoveAll(dir) }()
	_, err = chromedp.CallBrowser(tab.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir,
	})
	testbed.Must(tab.t, err)
	tab.Click(selector)
	testbed.Eventually(tab.t, func() (err error) {
		saved, _ := os.ReadDir(dir)
		if len(saved) != 1 || filepath.Ext(saved[0].Name()) == ".crdownload" || saved[0].Name()[0] == '.' {
			return os.ErrNotExist
		}
		name = saved[0].Name()
		content, err = os.ReadFile(filepath.Join(dir, name))
		return err
	})
	return name, content
}

// Throttle limits uploads to so many bytes a second. With -1 there is no limit.
func (tab *Tab) Throttle(rate float64) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.ctx, network.EmulateNetworkConditionsByRule, network.EmulateNetworkConditionsByRuleParams{
		MatchedNetworkConditions: []*network.Conditions{{DownloadThroughput: -1, UploadThroughput: rate}},
	})
	testbed.Must(tab.t, err)
}
