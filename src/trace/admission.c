#include "trace/admission.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void admission_init(struct admission *admission, struct reader_link *link, unsigned extras,
                    bool collecting)
{
    char account[2];
    *admission = (struct admission){
        .link = link,
        .tsc = procfs_has_steady_tsc(),
        .has_accounts = procfs_read(PROCFS_SELF, "schedstat", account, sizeof account) > 0,
        .extras = extras,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .collecting = collecting,
    };
}

static void withdraw(struct ring_offer *offer)
{
    ring_close(offer->ring);
    ring_unmap(offer->ring);
    close(offer->ring_fd);
    free(offer);
}

void admission_free(struct admission *admission)
{
    if (admission->spare)
        withdraw(admission->spare);
    for (struct ring_offer *offer = admission->offers, *next; offer; offer = next) {
        next = offer->next;
        writer_forget(&offer->writer);
        withdraw(offer);
    }
}

/* NULL past the limit, or on failure. */
static struct ring_offer *make_offer(const struct admission *admission)
{
    if (admission->is_closed ||
        admission->rings_taken + admission->offer_count >= ADMISSION_MOST_RINGS)
        return NULL;
    struct ring_offer *offer = calloc(1, sizeof *offer);
    struct ring *ring = offer ? ring_create(&offer->ring_fd) : NULL;
    if (!ring) {
        free(offer);
        return NULL;
    }
    ring->tsc = admission->tsc;
    ring->has_accounts = admission->has_accounts;
    ring->has_costs = offer->is_later = admission->has_costs;
    ring->extras = admission->extras;
    ring->wants_final_holders = admission->wants_final_holders;
    ring->collecting = admission->collecting;
    offer->ring = ring;
    return offer;
}

static void queue_offer(struct admission *admission, struct ring_offer *offer, pid_t pid,
                        bool is_proven)
{
    writer_admit(offer, pid, is_proven);
    offer->next = admission->offers;
    admission->offers = offer;
    admission->offer_count++;
    admission->has_admitted = true;
}

int admission_admit(struct admission *admission, pid_t pid, pid_t tid)
{
    pthread_mutex_lock(&admission->lock);
    struct ring_offer *offer = pid > 0 ? make_offer(admission) : NULL;
    const int fd = offer ? fcntl(offer->ring_fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd >= 0) {
        offer->ring->writer_tid = tid;
        queue_offer(admission, offer, pid, true);
    } else if (offer) {
        withdraw(offer);
    }
    pthread_mutex_unlock(&admission->lock);
    if (fd < 0) {
        char command[TRACK_COMMAND_SIZE];
        procfs_command(pid, command, sizeof command);
        admission_note_missed(admission, NOTICE_UNCOVERED, command);
    }
    reader_link_wake(admission->link);
    return fd;
}

struct ring *admission_admit_self(struct admission *admission)
{
    pthread_mutex_lock(&admission->lock);
    struct ring_offer *offer = make_offer(admission);
    struct ring *ring = offer ? offer->ring : NULL;
    if (offer) {
        close(offer->ring_fd);
        offer->ring_fd = -1;
        ring_identify_writer(ring);
        queue_offer(admission, offer, getpid(), true);
    }
    pthread_mutex_unlock(&admission->lock);
    return ring;
}

void admission_note_missed(struct admission *admission, enum notice notice, const char *name)
{
    pthread_mutex_lock(&admission->lock);
    admission->notices |= notice;
    missed_add(&admission->missed, name);
    pthread_mutex_unlock(&admission->lock);
}

void admission_collect(struct admission *admission, bool collecting)
{
    pthread_mutex_lock(&admission->lock);
    admission->collecting = collecting;
    if (admission->spare)
        admission->spare->ring->collecting = collecting;
    pthread_mutex_unlock(&admission->lock);
}

static void look_after_spare(struct admission *admission)
{
    struct ring_offer *spare = admission->spare;
    if (spare && spare->ring->is_set_up) {
        reader_link_offer_ring(admission->link, -1);
        queue_offer(admission, spare, spare->ring->taker, false);
        admission->spare = NULL;
    }
    if (admission->spare || !atomic_exchange(&admission->link->wants_ring, false))
        return;
    admission->spare = make_offer(admission);
    reader_link_offer_ring(admission->link, admission->spare ? admission->spare->ring_fd : -1);
    if (!admission->spare) {
        admission->notices |= NOTICE_UNCOVERED;
        admission->link->refusals++;
        missed_add(&admission->missed, "");
    }
}

void admission_hand_over(struct admission *admission, struct tracer *tracer, bool is_last)
{
    struct profile *profile = &tracer->trace.profile;
    pthread_mutex_lock(&admission->lock);
    admission->rings_taken = tracer->count;
    admission->is_closed |= is_last || profile_has_stopped(profile);
    admission->link->is_closed = admission->is_closed;
    admission->has_costs = tracer->trace.costs.type != 0;
    look_after_spare(admission);
    const unsigned cut_off = atomic_exchange(&admission->link->cut_off, 0);
    admission->missed.count += cut_off;
    admission->notices |= cut_off ? NOTICE_UNCOVERED : 0;
    profile->notices |= admission->notices;
    profile->run.missed = admission->missed;
    struct ring_offer *oldest = NULL;
    while (admission->offers) {
        struct ring_offer *offer = admission->offers;
        admission->offers = offer->next;
        offer->next = oldest;
        oldest = offer;
    }
    admission->rings_taken += admission->offer_count;
    admission->offer_count = 0;
    if (admission->is_closed && admission->spare)
        ring_close(admission->spare->ring);
    pthread_mutex_unlock(&admission->lock);

    for (struct ring_offer *offer = oldest, *next; offer; offer = next) {
        next = offer->next;
        tracer_add(tracer, offer);
        free(offer);
    }
}
