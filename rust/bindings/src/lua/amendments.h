/* What russet changes in Lua 5.1.5. Each of Lua's files includes this as LUA_USER_H, after
 * luaconf.h and after defining a macro of its own name. */

#if defined(lstring_c)

/* Hash every byte of a string, as Redis does. Lua samples 32, so long strings that differ in a few
 * places share one chain of the string table, and making n of them takes n * n comparisons.
 *
 * The stride is a local named `step`, which this sets to 1 as the loop starts. The file's other
 * loops have no such local, and set the spare one. */
static size_t step;
#define for(clauses) for (step = 1, clauses)

#elif defined(lgc_c)

/* Never call the finalizer of a value from `newproxy`: it would run in the middle of whatever
 * allocates, where no hook can stop it and no error may be raised. That is this file's only call. */
#define luaD_call russet_skip_finalizer

#elif defined(ldo_c) || defined(lparser_c)

/* Lua allows 200 nested C calls, which can take 2 MB. Reach that limit early if the thread's stack
 * runs out first. These are the values of `Room` in nesting.rs. */
enum { ROOM_TO_NEST, ROOM_TO_REPORT, NO_ROOM };
int russet_stack_room(void);

enum { MOST_C_CALLS = LUAI_MAXCCALLS };
#undef LUAI_MAXCCALLS

/* A call that is at the limit raises "C stack overflow", which calls the error handler. One that is
 * far past the limit unwinds without calling anything. */
static int most_c_calls(int present) {
    int room = russet_stack_room();
    return room == ROOM_TO_NEST ? MOST_C_CALLS : room == ROOM_TO_REPORT ? present : 0;
}

#if defined(ldo_c)
#define LUAI_MAXCCALLS most_c_calls(L->nCcalls)
#else
#define LUAI_MAXCCALLS most_c_calls(0)
#endif

#endif
