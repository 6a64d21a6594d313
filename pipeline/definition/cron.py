"""What a `schedule` means. The DAGs use it too, so it imports only what Airflow brings, and that only when needed."""

from datetime import UTC, datetime


def next_time(expression: str, after: datetime) -> datetime:
    from croniter import croniter

    time: datetime = croniter(expression, after.astimezone(UTC)).get_next(datetime)
    return time


def check_cron(expression: str) -> str:
    # The library also takes fields for seconds and years, which cron does not.
    if len(expression.split()) != (1 if expression.startswith("@") else 5):
        raise ValueError('write minute, hour, day, month and weekday as cron does, such as "0 6 * * *", or "@daily"')
    try:
        next_time(expression, datetime.now(UTC))
    except ValueError:
        raise ValueError("this is not a cron expression, or its time never comes") from None
    return expression
