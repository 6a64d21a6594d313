SELECT
    uuid,
    name,
    dob,
    sex,
    email,
    street,
    city,
    state,
    zip_code,
    job_id,
    num_course_taken,
    career_path_id,
    time_spent_hrs,
    _reasons AS reason
FROM {{ quarantined('students') }} AS s
