"""A Celery application. A worker takes its addresses from its command line."""

from celery import Celery

app = Celery("tasks")
app.conf.worker_prefetch_multiplier = 1


@app.task
def square(number):
    return number * number


@app.task
def total(numbers):
    return sum(numbers)


@app.task(bind=True, max_retries=2, acks_late=True)
def succeed_on_attempt(self, attempt):
    if self.request.retries + 1 < attempt:
        raise self.retry(exc=LookupError("not yet"), countdown=0.05)
    return self.request.retries
