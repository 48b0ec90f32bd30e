package classfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jitlens/internal/wire"
)

// CheckCode checks that the bytecode of every method decodes, jumps only to instructions and names
// only constants that exist. It does not check types, as the JVM's verifier does.
func (c *Class) CheckCode() error {
	for i := range c.Methods {
		if err := c.checkMethod(&c.Methods[i]); err != nil && !errors.Is(err, ErrNoCode) {
			return fmt.Errorf("%s: %w", c.RefOf(&c.Methods[i]), err)
		}
	}
	return nil
}

func (c *Class) checkMethod(m *Member) error {
	code, err := c.Code(m)
	if err != nil {
		return err
	}
	instructions, err := code.decode()
	if err != nil {
		return err
	}
	for _, in := range instructions {
		if format := in.Op.format(); format >= formatSmallConstant && format <= formatDimensions && c.Pool.Tag(in.Index) == 0 {
			return fmt.Errorf("bytecode %d: there is no constant %d", in.BCI, in.Index)
		}
	}
	if instructions[len(instructions)-1].Op.FallsThrough() {
		return errors.New("the bytecode runs off its end")
	}
	return nil
}

// CheckReplaces returns an error that names each difference for which a JVM would not let c replace
// old: only the code of methods may change.
func (c *Class) CheckReplaces(old *Class) error {
	if c.Name() != old.Name() {
		return fmt.Errorf("it is the class %s, not %s", JavaName(c.Name()), JavaName(old.Name()))
	}
	var changes []string
	if !slices.Equal(c.Supertypes(), old.Supertypes()) {
		changes = append(changes, "changes the superclass or the interfaces")
	}
	if (c.Access^old.Access)&^AccSuper != 0 {
		changes = append(changes, "changes the modifiers of the class")
	}
	changes = append(changes, compareMembers("field", old.modifiers(old.Fields), c.modifiers(c.Fields))...)
	changes = append(changes, compareMembers("method", old.modifiers(old.Methods), c.modifiers(c.Methods))...)
	for _, name := range []string{"NestMembers", "PermittedSubclasses"} {
		if before, after := old.listedClasses(name), c.listedClasses(name); !slices.Equal(before, after) {
			changes = append(changes, fmt.Sprintf("changes the %s attribute from %s to %s", name, before, after))
		}
	}
	if len(changes) > 0 {
		return fmt.Errorf("it %s", strings.Join(changes, "; it "))
	}
	return nil
}

// modifiers maps each member, as source code would declare it, to its access flags.
func (c *Class) modifiers(members []Member) map[string]uint16 {
	flags := make(map[string]uint16, len(members))
	for _, m := range members {
		name, descriptor := c.Pool.Utf8(m.Name), c.Pool.Utf8(m.Descriptor)
		declaration := Type(descriptor).Java() + " " + name
		if signature, err := ParseSignature(descriptor); err == nil {
			params := make([]string, len(signature.Params))
			for i, param := range signature.Params {
				params[i] = param.Java()
			}
			declaration = fmt.Sprintf("%s %s(%s)", signature.Result.Java(), name, strings.Join(params, ", "))
		}
		flags[declaration] = m.Access
	}
	return flags
}

func compareMembers(kind string, before, after map[string]uint16) (changes []string) {
	for _, member := range slices.Sorted(maps.Keys(after)) {
		if access, ok := before[member]; !ok {
			changes = append(changes, "adds the "+kind+" "+member)
		} else if (access^after[member])&^AccNative != 0 {
			changes = append(changes, "changes the modifiers of the "+kind+" "+member)
		}
	}
	for _, member := range slices.Sorted(maps.Keys(before)) {
		if _, ok := after[member]; !ok {
			changes = append(changes, "removes the "+kind+" "+member)
		}
	}
	return changes
}

// listedClasses returns the sorted names in an attribute that is a list of classes.
func (c *Class) listedClasses(attribute string) []string {
	list := c.Attributes.Find(c.Pool, attribute)
	if list == nil {
		return nil
	}
	cursor := wire.NewOrderedCursor(list.Data, true)
	return slices.Sorted(slices.Values(c.classNames(readIndexes(&cursor))))
}
