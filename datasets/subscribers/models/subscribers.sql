{% set age = years_between('s.dob', today()) %}
SELECT
    s.uuid,
    s.name,
    s.dob,
    {{ age }} AS age,
    {{ age }} / 10 * 10 AS age_group,
    s.sex,
    s.email,
    s.street,
    s.city,
    s.state,
    s.zip_code,
    s.job_id,
    j.job_category,
    j.avg_salary,
    s.num_course_taken,
    s.career_path_id,
    coalesce(p.career_path_name, 'not started') AS career_path_name,
    coalesce(p.hours_to_complete, 0) AS hours_to_complete,
    s.time_spent_hrs
FROM {{ ref('students') }} AS s
JOIN {{ ref('jobs') }} AS j ON j.job_id = s.job_id
LEFT JOIN {{ ref('career_paths') }} AS p ON p.career_path_id = s.career_path_id
