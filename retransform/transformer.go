package retransform

import (
	"context"
	"fmt"
	"slices"
	"time"

	"jitlens/internal/classfile"
)

// Class is a loaded class with hot methods.
type Class struct {
	// Name is in the JVM's internal form, such as com/acme/Cart.
	Name string
	// Loader describes the class loader: its class and identity hash, or "bootstrap".
	Loader string
	// Bytes is the class file, with the changes of the agents that came before jitlens.
	Bytes []byte
	// Hot holds the chosen methods, hottest first.
	Hot []Method
}

// Change is a transformer's answer. The zero value leaves the class as it is.
type Change struct {
	// Bytes is the new class file. Only the code of methods may differ.
	Bytes []byte
	// Extra holds new classes to define in the same loader first. An undo cannot remove them.
	Extra [][]byte
}

// A Transformer rewrites a hot class. It is abandoned when ctx ends, and the class stays as it was.
// It may be called again for a class that has gained a hot method.
type Transformer interface {
	Transform(ctx context.Context, class Class) (Change, error)
}

// TransformerFunc makes a function a Transformer.
type TransformerFunc func(ctx context.Context, class Class) (Change, error)

// Transform calls f.
func (f TransformerFunc) Transform(ctx context.Context, class Class) (Change, error) {
	return f(ctx, class)
}

// transform runs a transformer, and does not wait for one that ignores its context.
func transform(ctx context.Context, transformer Transformer, class Class) (Change, error) {
	type answer struct {
		change Change
		err    error
	}
	class.Bytes = slices.Clone(class.Bytes)
	done := make(chan answer, 1)
	go func() {
		change, err := transformer.Transform(ctx, class)
		done <- answer{change, err}
	}()
	select {
	case a := <-done:
		if ctx.Err() == nil {
			return a.change, a.err
		}
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(cleanUpTime):
		}
	}
	return Change{}, context.Cause(ctx)
}

// cleanUpTime lets an abandoned transformer end its processes and remove its files.
const cleanUpTime = 2 * time.Second

// checkChange parses a transformer's answer and checks that the JVM can take it. It returns the new
// class, and the extra ones with supertypes before their subtypes.
func checkChange(change Change, old *classfile.Class) (*classfile.Class, []*classfile.Class, error) {
	class, err := parseChecked(change.Bytes)
	if err != nil {
		return nil, nil, fmt.Errorf("the transformer's output: %w", err)
	}
	if err := class.CheckReplaces(old); err != nil {
		return nil, nil, fmt.Errorf("the transformer's output: %w; the JVM lets only the code of methods change, so put new members in an extra class", err)
	}
	var unsorted, extra []*classfile.Class
	for i, file := range change.Extra {
		added, err := parseChecked(file)
		if err != nil {
			return nil, nil, fmt.Errorf("the transformer's extra class %d: %w", i+1, err)
		}
		unsorted = append(unsorted, added)
	}
	pending := map[string]*classfile.Class{}
	for _, added := range unsorted {
		pending[added.Name()] = added
	}
	delete(pending, old.Name()) // A compiler leaves the class itself beside the extra ones.
	var visit func(name string)
	visit = func(name string) {
		if added := pending[name]; added != nil {
			delete(pending, name)
			for _, supertype := range added.Supertypes() {
				visit(supertype)
			}
			extra = append(extra, added)
		}
	}
	for _, added := range unsorted {
		visit(added.Name())
	}
	return class, extra, nil
}

func parseChecked(file []byte) (*classfile.Class, error) {
	class, err := classfile.Parse(file)
	if err != nil {
		return nil, err
	}
	return class, class.CheckCode()
}
