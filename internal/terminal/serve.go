package terminal

import (
	"encoding/binary"
	"encoding/json"
	"time"

	"portico/internal/problem"
)

// serve answers one connection to the holder.
func (h *holder) serve(w *wire) {
	h.serving.Add(1)
	defer h.serving.Add(-1)
	defer w.Close()
	_ = w.SetDeadline(time.Now().Add(answerPatience))
	var request hello
	kind, body, err := readFrame(w.in)
	if err != nil || kind != helloFrame {
		return
	}
	var refusal *problem.Error
	switch understood := json.Unmarshal(body, &request) == nil && request.Version == protocolVersion; {
	case understood && request.Purpose == toView:
		refusal = h.view(w, request.View)
	case understood && request.Purpose == toType:
		refusal = h.take(w, request.Input)
	case understood && request.Purpose == toRead:
		var parts [][]byte
		h.hub.change(func() { parts = h.hub.history.parts() })
		_ = w.send(readyFrame, parts...)
	default:
		refusal = problem.New(problem.Conflict, "other_version", "This terminal was started by another version of Portico (protocol %d, not %d).", protocolVersion, request.Version).
			Then("Reach it with `/proc/%d/exe terminal attach %s`, or close it.", h.Terminal.Holder, h.Terminal.ID)
	}
	if refusal != nil {
		_ = w.sendJSON(refusalFrame, refusal)
	}
}

func (h *holder) take(w *wire, input []byte) *problem.Error {
	h.hub.change(func() { h.hub.used = true })
	if h.console.interrupts(input); !h.console.keyboard.offer(input) {
		return problem.New(problem.Conflict, "input_full", "The terminal has 8 MB of input that its program has not read.").Then("Wait, or send Ctrl+C alone to drop it.")
	}
	_ = w.send(readyFrame)
	return nil
}

func (h *holder) view(w *wire, view View) *problem.Error {
	s := h.hub.join(view)
	if s == nil {
		return problem.New(problem.Refused, "too_many_viewers", "This terminal is already open in %d places.", maxViewers).Then("Close some of them.")
	}
	defer h.hub.leave(s)
	_ = w.SetDeadline(time.Time{})
	heard := make(chan struct{})
	go func() {
		defer close(heard)
		h.hear(w, s)
	}()
	for err := w.send(readyFrame); err == nil; {
		switch e, seated := h.hub.next(s); {
		case !seated:
			return nil
		case e.Ending != nil:
			_ = w.sendJSON(endFrame, e.Ending)
			return nil
		case e.Size != nil:
			err = w.sendJSON(sizeFrame, e.Size)
		default:
			err = w.send(outputFrame, encodeOffset(e.Offset), e.Output)
		}
	}
	// The viewer has gone, but what it typed may not all have been read.
	<-heard
	return nil
}

// hear takes what a viewer sends, up to the end of its connection.
func (h *holder) hear(w *wire, s *seat) {
	defer h.hub.leave(s)
	dropping := false
	for {
		kind, body, err := readFrame(w.in)
		var room Size
		switch {
		case err != nil:
			return
		case kind == inputFrame:
			h.hub.typed(s, h.console.interrupts(body))
			taken := h.console.keyboard.put(body)
			if !taken && !dropping {
				h.hub.tell(s, dropNotice)
			}
			dropping = !taken
		case kind == shownFrame && len(body) == offsetSize:
			h.hub.shown(s, binary.BigEndian.Uint64(body))
		case kind == sizeFrame && json.Unmarshal(body, &room) == nil:
			h.hub.resized(s, room)
		}
	}
}
