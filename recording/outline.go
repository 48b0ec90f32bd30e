package recording

import (
	"errors"
	"slices"
)

// A file holds each class and each piece of code twice: in outline, and for some again in the bulk.

// pool and codeDetail are the rows of the bulk. Each replaces fields of the row that it indexes.
type (
	pool struct {
		class int32
		bytes []byte
	}
	codeDetail struct {
		code   int32
		bytes  []byte
		pcs    []PCRecord
		scopes []Scope
	}
)

// splitClasses leaves a pool in the outline only where it is what tells generated classes apart.
func (r *Recording) splitClasses() (outline []Class, pools []pool) {
	outline = slices.Clone(r.Classes)
	for i := range outline {
		if class := &outline[i]; class.SourceFile != "" && class.ConstantPool != nil {
			pools = append(pools, pool{int32(i), class.ConstantPool})
			class.ConstantPool = nil
		}
	}
	return outline, pools
}

func (r *Recording) codeDetails() (details []codeDetail) {
	for i := range r.Code {
		if code := &r.Code[i]; len(code.Bytes)+len(code.PCs)+len(code.Scopes) > 0 {
			details = append(details, codeDetail{int32(i), code.Bytes, code.PCs, code.Scopes})
		}
	}
	return details
}

// outlinedCode is code with the indexes of the PC records that frames are charged to.
type outlinedCode struct {
	Code
	charged []int32
}

func (r *Recording) outlineCode() []outlinedCode {
	outline := make([]outlinedCode, len(r.Code))
	for i := range outline {
		outline[i].Code = r.Code[i]
	}
	for _, frame := range r.Frames {
		if frame.Kind == FrameCode && within(frame.Ref, len(outline)) {
			code := &outline[frame.Ref]
			if record := code.recordAt(frame.Offset, frame.Return); record != None {
				code.charged = append(code.charged, record)
			}
		}
	}
	return outline
}

// tables returns the charged records and their scopes, for which [Code.ScopeAt] gives each frame
// the same chain as for all.
func (c *outlinedCode) tables() (pcs []PCRecord, scopes []Scope) {
	moved := map[int32]int32{}
	var keep func(scope int32) int32
	keep = func(scope int32) int32 {
		if !within(scope, len(c.Scopes)) {
			return None
		}
		if _, kept := moved[scope]; !kept {
			moved[scope] = None // Ends a cycle, which no reader accepts.
			copied := c.Scopes[scope]
			copied.Caller = keep(copied.Caller)
			moved[scope], scopes = int32(len(scopes)), append(scopes, copied)
		}
		return moved[scope]
	}
	for _, record := range slices.Compact(slices.Sorted(slices.Values(c.charged))) {
		pcs = append(pcs, PCRecord{c.PCs[record].Offset, keep(c.PCs[record].Scope)})
	}
	return pcs, scopes
}

func (r *Recording) addBulk(parts []*part) error {
	for _, p := range parts {
		for _, pool := range p.pools {
			if !within(pool.class, len(r.Classes)) {
				return errors.New("a constant pool belongs to no class")
			}
			r.Classes[pool.class].ConstantPool = pool.bytes
		}
		for _, detail := range p.details {
			if !within(detail.code, len(r.Code)) {
				return errors.New("some machine code belongs to no compilation")
			}
			code := &r.Code[detail.code]
			code.Bytes, code.PCs, code.Scopes = detail.bytes, detail.pcs, detail.scopes
		}
	}
	return nil
}
