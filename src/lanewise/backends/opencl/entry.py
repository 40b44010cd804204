"""What a repeated call needs of the device, generated as builtins: its buffers, and its launches.

Through Python, each would cost more than the driver takes.
"""

from lanewise.backends.cpu import objects
from lanewise.backends.cpu.objects import NdArray, checked, none, release, retained, tuple_items
from lanewise.core.dtypes import i32, i64
from lanewise.lang import (
    Pointer,
    Value,
    Variable,
    constant,
    convert,
    forever,
    leave,
    loop,
    private,
    when,
)
from lanewise.lang.ir import GLOBAL, VOID, parameter
from lanewise.lang.system import call, give, null, symbol

# The words that all this code shares. The queue is 0 in a forked child, and at exit.
STATE_WORDS = 7
QUEUE, LOCK, SET_ARGUMENT, ENQUEUE, GIVE_BACK, IDLE_BYTES, MOST_IDLE_BYTES = range(STATE_WORDS)
INVALID_COMMAND_QUEUE = -36

# A command: these words, then the position and the base of each argument that is not yet set.
_KERNEL, _ALL_ITEMS, _GROUP_SIZE, _OPEN_ARGUMENTS, _FIRST_ARGUMENT = range(5)
ARENA_BASE, FIRST_BASE = range(2)

_HANDLE, _SIZE, _IDLE = range(3)  # Of a `memory.Block`.


class Lease:
    """A block of the pool, and a capsule that gives it back when nothing refers to this."""

    __slots__ = ("_capsule", "block")


def _state() -> Pointer:
    return symbol("lanewise_device", i64)


def _integer(item: Value) -> Value:
    return call("PyLong_AsLongLong", i64, item)


def _handle(memory: Value) -> Value:
    return _integer(tuple_items(objects.slot(memory, Lease, "block").load())[_HANDLE])


def enqueue() -> None:
    """`enqueue(*memories)`. Its `self` is `(commands, new_arena, recover, owner)`.

    `recover(status)` raises an error, unless the launch that failed is worth trying again.
    """
    own, memories, count = objects.fast_arguments()
    handles, arena = private(i64, FIRST_BASE + count), Variable(null())
    record, new_arena, recover = (tuple_items(own)[i] for i in range(3))
    for i in loop(count):
        handles[FIRST_BASE + i] = _handle(memories[i])
    with when(new_arena != none()):
        arena.value = checked(call("PyObject_CallNoArgs", GLOBAL, new_arena))
        handles[ARENA_BASE] = _handle(arena.value)
    position, status = Variable(0), Variable(constant(INVALID_COMMAND_QUEUE, i32))
    with forever():
        with when(_state()[QUEUE] != 0):
            # A full queue makes the driver wait. The lock guards the kernels' arguments.
            thread, lock = call("PyEval_SaveThread", GLOBAL), _state().to(GLOBAL)[LOCK]
            call("PyThread_acquire_lock", i32, lock, constant(1, i32))
            _issue(NdArray(record), position, handles, status)
            call("PyThread_release_lock", VOID, lock)
            call("PyEval_RestoreThread", VOID, thread)
        leave(status.value == 0)
        number = checked(objects.new_integer(convert(status.value, i64)), arena.value)
        recovered = call("PyObject_CallOneArg", GLOBAL, recover, number)
        release(number)
        release(checked(recovered, arena.value))
    release(arena.value)  # The queue runs in order, so the next call may have it.
    give(retained(none()))


def _issue(record: NdArray, position: Variable, handles: Pointer, status: Variable) -> None:
    """Enqueue the commands from `position` on, and stop at one that fails."""
    state, status.value = _state().to(GLOBAL), 0
    with forever():
        leave(position.value == record.shape[0])
        command = Pointer(record.data, i64) + position.value
        kernel, pairs = command.to(GLOBAL)[_KERNEL], command + _FIRST_ARGUMENT
        for i in loop(command[_OPEN_ARGUMENTS]):
            index, handle = convert(pairs[2 * i], i32), handles + pairs[2 * i + 1]
            status.value = call(state[SET_ARGUMENT], i32, kernel, index, 8, handle)
            leave(status.value != 0)
        leave(status.value != 0)
        grid = constant(1, i32), null(), command + _ALL_ITEMS, command + _GROUP_SIZE
        no_events = constant(0, i32), null(), null()
        status.value = call(state[ENQUEUE], i32, state[QUEUE], kernel, *grid, *no_events)
        leave(status.value != 0)
        position.value += _FIRST_ARGUMENT + 2 * command[_OPEN_ARGUMENTS]


def take() -> None:
    """`take()` returns a `Memory`. Its `self` is `(idle blocks, new_block)`, all of one size."""
    own = tuple_items(objects.fast_arguments()[0])
    found = _popped(own[0])
    with when(found.value == null()):
        found.value = checked(call("PyObject_CallNoArgs", GLOBAL, own[1]))
    block, ending = found.value, _state().to(GLOBAL)[GIVE_BACK]
    capsule = checked(call("PyCapsule_New", GLOBAL, block, null(), ending), block)
    memory = checked(call("PyType_GenericAlloc", GLOBAL, symbol("lanewise_memory"), 0), capsule)
    objects.slot(memory, Lease, "_capsule").store(capsule)
    objects.slot(memory, Lease, "block").store(retained(block))
    give(memory)


def give_back() -> None:
    """The destructor of a capsule, which owns a reference to its block."""
    block = call("PyCapsule_GetPointer", GLOBAL, parameter(GLOBAL), null())
    idle_bytes = _state()[IDLE_BYTES] + _integer(tuple_items(block)[_SIZE])
    with when(idle_bytes <= _state()[MOST_IDLE_BYTES]):
        with when(call("PyList_Append", i32, tuple_items(block)[_IDLE], block) == 0):
            _state()[IDLE_BYTES] = idle_bytes
    release(block)


def discard() -> None:
    """`discard(idle)` frees the last of some idle blocks, if there are any."""
    release(_popped(objects.fast_arguments()[1][0]).value)
    give(retained(none()))


def _popped(idle: Value) -> Variable:
    """The last block of a list, or null. No other thread can come between the steps."""
    block, count = Variable(null()), objects.length(idle)
    with when(count > 0):
        block.value = retained(call("PyList_GetItem", GLOBAL, idle, count - 1))
        call("PyList_SetSlice", i32, idle, count - 1, count, null())
        _state()[IDLE_BYTES] -= _integer(tuple_items(block.value)[_SIZE])
    return block
