/* What each check keeps inside the machine's structs. Only the file that is named reads or writes it. */
#pragma once

/* ---- findings.c ---- */

enum { MAX_FINDINGS = 64 };
typedef struct Finding Finding;
typedef struct {
    Finding *items[MAX_FINDINGS];
    u32 count;
} Findings;

/* ---- order.c and views.c ---- */

typedef struct View View;
typedef struct Knowledge Knowledge;
typedef struct Signal Signal;

/* Anything at which some threads arrive and others wait. */
typedef struct {
    Knowledge *arriving, *completed;
} Gate;

/* What has been released through each address. */
typedef struct {
    Signal *slots;
    u32 count, capacity;
} Signals;

/* ---- races.c ---- */

typedef struct Page Page;
typedef struct LoggedRead LoggedRead;
typedef struct HeldRace HeldRace;

typedef struct {
    Page **pages;
    /* Of shared memory: */
    u32 born;                /* earlier records are those of the block that had it before */
    u32 last_write;          /* the time */
    u32 flying;              /* how many pieces of late accesses have yet to land */
    bool has_generic_writes; /* by anything but a copy */
    LoggedRead *log;
    u32 logged, marked, log_capacity;
} History;

/* ---- beginnings.c ---- */

/* The `init` of an mbarrier. */
typedef struct {
    const Instruction *in;
    const Block *block;
    u32 warp, time, lanes;
    u32 known_to[MAX_WARPS]; /* the lanes of its own block that have been checked */
} Beginning;

/* ---- footprint.c ---- */

typedef struct {
    u64 *bits[3];   /* for each deed, one for each byte */
    u8 *regions[3]; /* whether each stretch of those has any */
} Footprint;

/* ---- uninitialised.c ---- */

typedef u32 Origin; /* where an uninitialised value came from */
typedef struct OriginRecord OriginRecord;

typedef struct {
    OriginRecord *records;
    u32 count, capacity, *chains;
    pthread_mutex_t lock;
} Origins;

typedef struct {
    u64 size;
    u8 at_first;     /* 0xff where the memory began uninitialised, and otherwise 0 */
    u8 *changed;     /* for each bit, whether it is no longer as at first; NULL for none */
    Origin *origins; /* for each four bytes; NULL or 0 where nothing has written them */
    u64 unwritten;   /* 0 where no bit is uninitialised. Shared memory counts them */
    u8 store_sizes;  /* a bit for each size of store that it has had */
} Definedness;

/* The uninitialised bits of a parcel. They mean something only for `lanes`. */
typedef struct {
    u32 lanes;
    Origin origin[LANES];
    u8 bits[LANES * MAX_ACCESS];
} Doubt;

typedef struct RegisterDoubt RegisterDoubt;

/* ---- Together ---- */

typedef struct {
    u32 reached, ran;
    u32 first_matters, second_matters; /* of a choice */
} Coverage;

typedef struct {
    Coverage *coverage; /* usage.c: for each instruction, these lanes */
    u32 watchers;       /* while there are none, most instructions are not announced */

    u32 *doubted_lanes; /* uninitialised.c: for each row */
    RegisterDoubt *doubts;
    u32 doubted_rows;
    u32 detouring; /* lanes that a doubted value has sent on a detour, and have yet to rejoin */
    struct {
        const Instruction *branch;
        Origin origin;
    } detours[LANES];
    Definedness local;

    /* For a family's own check, such as that of `wgmma`'s registers. It counts among the watchers while it is set. */
    void (*family_watcher)(Warp *, const Instruction *, u32 lanes);

    u32 synced; /* order.c: what the warp did before this time is ordered before all its lanes */
    bool has_accessed, has_knowledge;
    Knowledge *knowledge[LANES];

    HeldRace *held;            /* races.c */
    u32 counted[MAX_FINDINGS]; /* findings.c: the lanes that each has counted */
    bool has_counted;
} WarpChecks;

typedef struct {
    u32 settled; /* order.c: what the block did before this time is ordered before all its threads */
    bool has_news;
    View *proxy_fenced;
    Signals signals;
    Definedness shared;       /* uninitialised.c */
    bool has_waited_for_grid; /* dependent_launch.c */
} BlockChecks;

typedef struct {
    Signals signals;   /* order.c */
    u64 crowd_bytes;   /* races.c */
    Coverage *retired; /* usage.c: of all warps that have finished */
    u32 *retired_uses;
    struct {
        u64 key;
        Origin origin;
    } recent_origins[16]; /* uninitialised.c */
} WorkerChecks;
