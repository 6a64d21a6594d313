description: Cancelled subscribers of an online school.
schedule: "0 6 * * *"

sources:
  cademycode: {type: sql, url: "sqlite:///datasets/subscribers/sample.db"}

tables:
  jobs:
    description: The lines of work that students report.
    grain: One job category.
    from: cademycode.cademycode_student_jobs
    write: mirror
    key: [job_id]
    columns:
      job_id: {type: integer, description: "0 is a real category, other."}
      job_category: {type: text, required: true, unique: true}
      avg_salary: {type: integer, required: true, min: 0, description: Average yearly pay in the category.}

  career_paths:
    description: The courses of study.
    grain: One career path.
    from: cademycode.cademycode_courses
    write: mirror
    key: [career_path_id]
    columns:
      career_path_id: integer
      career_path_name: {type: text, required: true, unique: true}
      hours_to_complete: {type: integer, required: true, min: 1}

  students:
    description: Students with a job and a course count. The others are in incomplete_subscribers.
    grain: One student.
    from: cademycode.cademycode_students
    expects:
      - uuid
      - name
      - dob
      - sex
      - contact_info
      - job_id
      - num_course_taken
      - current_career_path_id
      - time_spent_hrs
    clean: clean.students
    write: mirror
    key: [uuid]
    freshness: {warn_after: 45d}
    columns:
      uuid: integer
      name: {type: text, required: true, sensitive: true}
      dob: {type: date, required: true, sensitive: true, description: Date of birth.}
      sex: {type: text, description: "M, F or N."}
      email: {type: text, required: true, sensitive: true}
      street: {type: text, sensitive: true}
      city: text
      state: text
      zip_code: {type: text, required: true, sensitive: true, description: Five digits.}
      job_id: {type: integer, required: true, references: jobs.job_id}
      num_course_taken: {type: integer, required: true}
      career_path_id:
        type: integer
        references: career_paths.career_path_id
        description: Empty for a student who never started.
      time_spent_hrs: {type: float, required: true, description: 0 for a student who never started.}

views:
  subscribers:
    sql: models/subscribers.sql
    description: Students with their job, career path and age today.
    grain: One student.
    columns:
      age: Whole years on the day of the query.
      age_group: {sensitive: false, description: "The decade of the age, such as 30 for 30 to 39."}
      career_path_name: The career path, or "not started".
  incomplete_subscribers:
    sql: models/incomplete_subscribers.sql
    description: Students who were set aside, with the reason.
    grain: One record of the source.
