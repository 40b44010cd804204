"""The ways from Python into a command list, generated as builtin functions.

`run` takes a command list and its arrays. `enter` does a whole operator call: it describes the
arguments, finds the shortcut that an earlier call left under that description, allocates the
result and runs, on any device. Python would need several microseconds for the same.
"""

from collections.abc import Callable, Iterator

from lanewise.backends.cpu import objects, pool
from lanewise.backends.cpu.objects import NdArray, checked, is_exactly, none, release, retained
from lanewise.backends.interface import MOST_RESULTS
from lanewise.core.dtypes import DType, i32, i64, u8
from lanewise.lang import (
    Pointer,
    Value,
    Variable,
    at_least,
    at_most,
    constant,
    convert,
    forever,
    leave,
    loop,
    parameter,
    private,
    select,
    when,
)
from lanewise.lang.ir import GLOBAL, VOID
from lanewise.lang.system import atomic_load, atomic_swap, call, give, null, symbol

# A command list: these words, then its commands.
COMMANDS, ARENA_BYTES, USES_POOL, RELEASES_GIL, FIRST_COMMAND = range(5)
# Its bases: null for absolute addresses, the arena, then the caller's arrays.
ABSOLUTE_BASE, ARENA_BASE, FIRST_BASE = range(3)
MOST_ARRAYS = 4096

_LARGEST_SPARE_ARENA = 256 << 20
# Calls beyond these sizes take no shortcut.
_MOST_OBJECTS, _MOST_AXES, _MOST_WORDS = 128, 8, 1024


def commands(words: Pointer) -> Iterator[Pointer]:
    """Loop over the commands of a list."""
    position = Variable(FIRST_COMMAND)
    for _ in loop(words[COMMANDS]):
        command = words + position.value
        yield command
        position.value += command[pool.LENGTH]


def _execute(record: Value, bases: Pointer, *owned: Value) -> None:
    """Run a command list over an arena that no other caller has."""
    words = Pointer(NdArray(record).data, i64)
    with when((words[USES_POOL] != 0) & (atomic_load(pool.state() + pool.THREADS) == 0)):
        release(checked(call("PyObject_CallNoArgs", GLOBAL, symbol("lanewise_start")), *owned))
    needed, arena = words[ARENA_BYTES], Variable(null())
    spare = pool.state().to(GLOBAL) + pool.SPARE_ARENA
    with when(needed > 0):
        arena.value, available = atomic_swap(spare, null()), Variable(0)
        with when(arena.value != null()):
            available.value = NdArray(arena.value).shape[0]
        with when(available.value < needed):
            release(arena.value)
            size = checked(objects.new_integer(needed), *owned)
            fresh = call("PyObject_CallOneArg", GLOBAL, symbol("lanewise_arena"), size)
            release(size)
            arena.value = checked(fresh, *owned)
        bases[ARENA_BASE] = NdArray(arena.value).data
    bases[ABSOLUTE_BASE] = null()

    thread, has_raised = Variable(null()), Variable(0)
    with when(words[RELEASES_GIL] != 0):
        thread.value = call("PyEval_SaveThread", GLOBAL)
    for command in commands(words):
        pool.run_command(command, bases.address)
    with when(thread.value != null()):
        call("PyEval_RestoreThread", VOID, thread.value)
        with when(atomic_load(pool.interrupted()) == bases.number()):
            atomic_swap(pool.interrupted(), 0)
            has_raised.value = 1

    with when(needed > 0):
        with when(needed <= _LARGEST_SPARE_ARENA):
            arena.value = atomic_swap(spare, arena.value)
        release(arena.value)
    # Null tells Python that the handler has raised.
    checked(select(has_raised.value == 0, record, null()), *owned)


class _List:
    """A list of bounded length on the stack."""

    def __init__(self, dtype: DType, capacity: int) -> None:
        self.items, self.length = private(dtype, capacity), Variable(0)

    def append(self, item: Value) -> None:
        self.items[self.length.value] = item
        self.length.value += 1


class _Description:
    """Everything about some objects that a command list could depend on.

    That is each array's type, layout and overlap with the others, and the value of anything else.
    """

    def __init__(self, args: Value, kwargs: Value, fallback: Callable[[], Value]) -> None:
        """The builtin returns `fallback()` if it meets an object that could change unseen."""
        self._fallback = fallback
        self.pending, self.visited = _List(GLOBAL, _MOST_OBJECTS), Variable(0)
        self.arrays, self.values = _List(GLOBAL, _MOST_OBJECTS), _List(GLOBAL, _MOST_OBJECTS)
        self.words = _List(i64, _MOST_WORDS)
        self.holders = private(GLOBAL, _MOST_OBJECTS)  # Each array, or the Tensor around it.
        self.lows, self.highs = private(GLOBAL, _MOST_OBJECTS), private(GLOBAL, _MOST_OBJECTS)
        self._add_call(args, kwargs)

    def give_up(self, condition: Value) -> None:
        with when(condition):
            give(self._fallback())

    def add(self, item: Value) -> None:
        self.give_up(self.pending.length.value == _MOST_OBJECTS)
        self.pending.append(item)

    def _add_call(self, args: Value, kwargs: Value) -> None:
        self.add(args)
        self.words.append(constant(0, i64))  # For the number of names that follow.
        position, pair = private(i64, 1), private(GLOBAL, 2)
        position[0] = 0
        with when(kwargs != null()):
            for _ in loop(objects.length(kwargs)):
                call("PyDict_Next", i32, kwargs, position, pair, pair + 1)
                self.add(pair[1])
                self.words.append(pair.to(i64)[0])  # A name by identity. Its shortcut keeps it.
        self.words.items[0] = self.pending.length.value
        with forever():
            leave(self.visited.value == self.pending.length.value)
            self._visit(self.pending.items[self.visited.value])
            self.visited.value += 1

    def _visit(self, item: Value) -> None:
        self.give_up(self.words.length.value > _MOST_WORDS - (3 + 2 * _MOST_AXES + _MOST_OBJECTS))
        self.words.append(objects.field(item, -8, i64))  # The type tells 1 from True and 1.0.
        with forever():  # Runs once: `leave` skips the other cases.
            array = _array_in(item)
            with when(is_exactly(array, "lanewise_ndarray")):
                self.holders[self.arrays.length.value] = item
                self._visit_array(array)
                with when(array != item):
                    self.add(objects.tensor_slot(item, "quantization").load())
                leave()
            with when(array != item):
                self.holders[self.arrays.length.value] = item
                self._visit_device_tensor(item, array)
                leave()
            with when(is_exactly(item, "PyTuple_Type")):
                self.words.append(objects.length(item))
                for i in loop(objects.length(item)):
                    self.add(objects.tuple_items(item)[i])
                leave()
            with when(is_exactly(item, "PyLong_Type")):
                overflow = private(i32, 1)
                self.words.append(call("PyLong_AsLongLongAndOverflow", i64, item, overflow))
                leave(overflow[0] == 0)
            with when((item == none()) | is_exactly(item, "PyBool_Type")):
                self.words.append(Pointer(item, u8).number())
                leave()
            with when(is_exactly(item, "PySlice_Type")):
                for offset in 0, 8, 16:  # Its start, stop and step.
                    self.add(objects.field(item, offset))
                leave()
            with when(is_exactly(item, "PyFloat_Type")):
                self.words.append(objects.field(item, 0, i64))  # The bits tell 0.0 from -0.0.
                leave()
            with when(is_exactly(item, "PyList_Type")):
                self.words.append(objects.length(item))
                for i in loop(objects.length(item)):
                    self.add(call("PyList_GetItem", GLOBAL, item, i))
                leave()
            known = call("PySet_Contains", i32, symbol("lanewise_values"), objects.type_of(item))
            self.give_up(known != 1)
            self.values.append(item)
            leave()

    def _visit_array(self, item: Value) -> None:
        array = NdArray(item)
        self.give_up(array.ndim > _MOST_AXES)
        self.words.append(array.element)
        self.words.append(array.ndim | array.flags & objects.WRITEABLE)
        below, above = Variable(0), Variable(array.itemsize)
        for axis in loop(array.ndim):
            self.words.append(array.shape[axis])
            self.words.append(array.strides[axis])
            reach = (array.shape[axis] - 1) * array.strides[axis]
            below.value += at_most(reach, 0)
            above.value += at_least(reach, 0)
        low, high = ((Pointer(array.data, u8) + end.value).address for end in (below, above))
        self._add_memory(item, low, high)

    def _visit_device_tensor(self, tensor: Value, memory: Value) -> None:
        key = objects.tensor_slot(tensor, "_key").load()
        self.give_up(key == none())  # It wraps a subclass of NumPy's arrays.
        self.words.append(constant(0, i64))  # In place of an array's element type.
        self.values.append(key)
        self.add(objects.tensor_slot(tensor, "quantization").load())
        # Views of one buffer count as overlapping, and they share this object.
        self._add_memory(memory, memory, (Pointer(memory, u8) + 1).address)

    def _add_memory(self, item: Value, low: Value, high: Value) -> None:
        me = self.arrays.length.value
        for other in loop(me):
            with when((low < self.highs[other]) & (self.lows[other] < high)):
                self.words.append(-1 - 2 * other - convert(low == self.lows[other], i64))
        self.lows[me], self.highs[me] = low, high
        self.arrays.append(item)

    def key(self) -> Value:
        """A new tuple of the words, as bytes, and the values."""
        size, count = self.words.length.value * 8, self.values.length.value
        content = checked(call("PyBytes_FromStringAndSize", GLOBAL, self.words.items, size))
        key = checked(call("PyTuple_New", GLOBAL, count + 1), content)
        objects.tuple_items(key)[count] = content
        for i in loop(count):
            objects.tuple_items(key)[i] = retained(self.values.items[i])
        return key


def run() -> None:
    """`run(record, arrays)`"""
    arguments, bases = objects.fast_arguments()[1], private(GLOBAL, FIRST_BASE + MOST_ARRAYS)
    for i in loop(objects.length(arguments[1])):
        bases[FIRST_BASE + i] = NdArray(objects.tuple_items(arguments[1])[i]).data
    _execute(arguments[0], bases)
    give(retained(arguments[0]))


def describe() -> None:
    """`describe(args, kwargs)` returns a call's key and then its arrays and Tensors, or None."""
    arguments = objects.fast_arguments()[1]
    call_ = _Description(arguments[0], arguments[1], lambda: retained(none()))
    key, count = call_.key(), call_.arrays.length.value
    result = checked(call("PyTuple_New", GLOBAL, count + 1), key)
    objects.tuple_items(result)[0] = key
    for i in loop(count):
        objects.tuple_items(result)[i + 1] = retained(call_.holders[i])
    give(result)


def enter() -> None:
    """The whole call. Its `self` is `(shortcuts, fallback)`, and without a shortcut it calls that.

    A shortcut is `(commands, order, recipes, arrange, owner)`. `commands` is a command list, or
    for another device a function of the memories. `order` has the position, among the call's
    arrays, of each one that it takes. `recipes` make the outputs, which it takes after those, and
    `arrange` makes the result from a tuple of them; it is None for a single output. With None for
    recipes, the last of the call's arrays is the output. Only threads with deep stacks take any.
    """
    own, args, kwargs = objects.tuple_items(parameter(GLOBAL)), parameter(GLOBAL), parameter(GLOBAL)
    call_ = _Description(args, kwargs, lambda: call("PyObject_Call", GLOBAL, own[1], args, kwargs))
    key = call_.key()
    shortcut = call("PyDict_GetItem", GLOBAL, own[0], key)
    release(key)
    is_shallow = call("PyThread_tss_get", GLOBAL, symbol("lanewise_deep")) == null()
    call_.give_up((shortcut == null()) | is_shallow)
    parts = objects.tuple_items(retained(shortcut))
    order, bases = NdArray(parts[1]), private(GLOBAL, FIRST_BASE + _MOST_OBJECTS + MOST_RESULTS)
    result, is_here = Variable(null()), is_exactly(parts[0], "lanewise_ndarray")
    count = Variable(order.shape[0])

    def base(memory: Value) -> Value:
        return select(is_here, NdArray(memory).data, memory)

    for i in loop(order.shape[0]):
        position = Pointer(order.data, i64)[i]
        bases[FIRST_BASE + i] = base(call_.arrays.items[position])
        result.value = call_.holders[position]
    allocates = parts[2] != none()
    with when(allocates):
        recipes, outputs = objects.tuple_items(parts[2]), bases + (FIRST_BASE + order.shape[0])
        is_single = parts[3] == none()
        with when(~is_single):
            result.value = checked(call("PyTuple_New", GLOBAL, objects.length(parts[2])), shortcut)
        with when(is_single):
            result.value = null()
        for i in loop(objects.length(parts[2])):
            output = checked(_allocate(recipes[i]), shortcut, result.value)
            outputs[i] = base(_array_in(output))
            count.value += 1
            with when(~is_single):
                objects.tuple_items(result.value)[i] = output
            result.value = select(is_single, output, result.value)
    with when(~allocates):
        retained(result.value)
    with when(is_here):
        _execute(parts[0], bases, shortcut, result.value)
    with when(~is_here):
        memories = bases + FIRST_BASE
        done = call("PyObject_Vectorcall", GLOBAL, parts[0], memories, count.value, null())
        release(checked(done, shortcut, result.value))
    with when(parts[3] != none()):
        made = result.value
        result.value = call("PyObject_CallOneArg", GLOBAL, parts[3], made)
        release(made)
    release(shortcut)
    give(result.value)


def _allocate(recipe: Value) -> Value:
    """Make one output, or return null. A recipe is `(function, dtype, shape, like)`.

    `function()` makes the memory, unless it is None. `like` is None, or a Tensor to imitate.
    """
    function, descriptor, shape, like = (objects.tuple_items(recipe)[i] for i in range(4))
    made = Variable(null())
    with when(function == none()):
        ndim, extents = convert(NdArray(shape).shape[0], i32), NdArray(shape).data
        array_type, no_flags = symbol("lanewise_ndarray"), constant(0, i32)
        described = array_type, retained(descriptor), ndim, extents
        defaults = null(), null(), no_flags, null()  # Strides, data, flags and owner.
        made.value = call("PyArray_NewFromDescr", GLOBAL, *described, *defaults)
    with when(function != none()):
        made.value = call("PyObject_CallNoArgs", GLOBAL, function)
    with when((like != none()) & (made.value != null())):
        array = made.value
        made.value = tensor = call("PyType_GenericAlloc", GLOBAL, symbol("lanewise_tensor"), 0)
        with when(tensor != null()):
            objects.tensor_slot(tensor, "memory").store(retained(array))
            for name in "element", "quantization", "_layout", "_key":
                objects.tensor_slot(tensor, name).store(
                    retained(objects.tensor_slot(like, name).load())
                )
        release(array)
    return made.value


def _array_in(holder: Value) -> Value:
    array = Variable(holder)
    with when(is_exactly(holder, "lanewise_tensor")):
        array.value = objects.tensor_slot(holder, "memory").load()
    return array.value
