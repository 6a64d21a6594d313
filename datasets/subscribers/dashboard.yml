title: Cancelled subscribers
description: Complete records only. Click a bar to filter by it.

# The view also has names and addresses. Of the date of birth, only the decade of the age is shown.
reveal:
  subscribers: [age_group, job_category, career_path_id, career_path_name, num_course_taken, time_spent_hrs]

macros: |
  {% set students %}(
    SELECT s.*, CAST(age_group AS text) || ' to ' || CAST(age_group + 9 AS text) AS age
    FROM {{ ref('subscribers') }} AS s
    WHERE {{ matches(age_group='age_group', job='job_category', career_path='career_path_name') }}
  ){% endset %}
  {% set by_start = 'count(career_path_id) AS started, count(*) - count(career_path_id) AS never_started' %}
  {% set never_started = round('100.0 * (count(*) - count(career_path_id)) / nullif(count(*), 0)', 1) %}

filters:
  age_group:
    type: integer
    options: |
      SELECT DISTINCT age_group, CAST(age_group AS text) || ' to ' || CAST(age_group + 9 AS text) AS age
      FROM {{ ref('subscribers') }} AS s ORDER BY 1
  job:
    options: SELECT DISTINCT job_category FROM {{ ref('jobs') }} AS j ORDER BY 1
  career_path:
    options: SELECT DISTINCT career_path_name FROM {{ ref('subscribers') }} AS s ORDER BY 1

panels:
  totals:
    kind: figures
    sql: |
      SELECT
        count(*) AS subscribers,
        count(*) - count(career_path_id) AS never_started,
        {{ never_started }} AS "Never started, %",
        {{ round('avg(num_course_taken)', 1) }} AS courses_on_average,
        {{ round('avg(time_spent_hrs)', 1) }} AS hours_on_average
      FROM {{ students }} AS s
  ages:
    kind: bar
    title: By age group
    width: half
    label: age
    value: [started, never_started]
    drill: age_group
    sql: SELECT age_group, age, {{ by_start }} FROM {{ students }} AS s GROUP BY 1, 2 ORDER BY 1
  jobs:
    kind: ranking
    title: By job
    width: half
    label: job
    value: [started, never_started]
    drill: job
    sql: SELECT job_category AS job, {{ by_start }} FROM {{ students }} AS s GROUP BY 1 ORDER BY count(*) DESC, 1
  career_paths:
    kind: ranking
    title: By career path
    width: half
    label: career_path
    value: subscribers
    drill: career_path
    sql: |
      SELECT career_path_name AS career_path, count(*) AS subscribers FROM {{ students }} AS s
      GROUP BY 1 ORDER BY 2 DESC, 1
  never_started:
    kind: heatmap
    title: Those who never started
    note: Percent of each job and age group.
    width: half
    label: age
    series: job
    value: percent
    drill: [job, age_group]
    sql: |
      SELECT job_category AS job, age_group, age, {{ never_started }} AS percent, count(*) AS subscribers
      FROM {{ students }} AS s GROUP BY 1, 2, 3 ORDER BY 2, 1
